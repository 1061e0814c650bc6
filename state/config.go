package state

import (
	"cmp"
	"maps"
	"slices"
)

const maxConfigs = 32

// Config records the settings that a worker decides by, for replay. The fold
// keeps the text of the last few that were used, and never reads it.
type Config struct {
	ID   uint64
	Text string
}

type storedConfig struct {
	Config
	usedSeq uint64
}

// Config returns the text of a recorded configuration.
func (m *HostStateMap) Config(id uint64) (text string, found bool) {
	if c := m.configs[id]; c != nil {
		return c.Text, true
	}
	return "", false
}

// LastConfig returns the configuration that was used last, or nil if there is none.
func (m *HostStateMap) LastConfig() *Config {
	if all := m.configsByUse(); len(all) > 0 {
		return new(all[len(all)-1].Config)
	}
	return nil
}

// Founded says whether any worker has written to the journal yet.
func (m *HostStateMap) Founded() bool {
	return m.format >= 2 || len(m.configs) > 0 || len(m.writers) > 0
}

func (m *HostStateMap) configsByUse() []*storedConfig {
	return slices.SortedFunc(maps.Values(m.configs), func(a, b *storedConfig) int {
		return cmp.Or(cmp.Compare(a.usedSeq, b.usedSeq), cmp.Compare(a.ID, b.ID))
	})
}

func (m *HostStateMap) storeConfig(c *Config) Outcome {
	m.configs[c.ID] = &storedConfig{*c, m.seq}
	if len(m.configs) > maxConfigs {
		delete(m.configs, m.configsByUse()[0].ID)
	}
	return done
}

func (m *HostStateMap) touchConfig(id uint64) {
	if c := m.configs[id]; c != nil {
		c.usedSeq = m.seq
	}
}
