package importer

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// provider is one of Placement's resource providers.
type provider struct {
	name, id, rootID, generation string
	path                         string

	// Used is not set in inventories: Placement's usage, which leaves out what is reserved, comes apart.
	inventories map[string]messages.Inventory
	usages      map[string]int64
	traits      []string
	instances   []string
	// aggregates are the UUIDs of Placement's own.
	aggregates []string
}

// answer describes one provider, and does not say which.
type answer struct {
	listing
	owner, path string
}

// addProvider adds to what another row said of the same provider: `show --allocations` also has its instances.
func (in *Inventory) addProvider(r *sheet.Row) {
	id := r.Name("uuid")
	p := in.providerByID[id]
	if p == nil {
		p = &provider{id: id}
		in.providers = append(in.providers, p)
		in.providerByID[id] = p
	}
	p.name = r.Name("name")
	p.rootID = cmp.Or(r.Text("rootprovideruuid"), p.rootID)
	p.generation = r.Text("generation")
	if c := r.Find("allocations"); c != nil {
		p.instances = append(p.instances, sortedKeys(r.Map(c))...)
	}
}

func (in *Inventory) readAnswers() error {
	if len(in.answers) == 0 {
		return nil
	}
	known := in.indexProviders()
	read := map[[2]string]string{}
	for _, a := range in.answers {
		p, err := in.ownerOf(a, known)
		if err != nil && a.kind == kindMemberships {
			in.notes.add("not used, since Placement's aggregates have no names or metadata (export Nova's), and these name no provider", a.path)
			continue
		}
		if err != nil {
			return err
		}
		slot := [2]string{p.name, string(a.kind)}
		if other, found := read[slot]; found {
			return fmt.Errorf("%s and %s both hold the %s of %s; give one provider a file, as NAME=FILE", other, a.path, a.kind, p.name)
		}
		read[slot] = a.path
		p.path = a.path
		for _, r := range a.rows {
			in.readAnswerRow(p, a.kind, r)
			if r.Err != nil {
				return r.Err
			}
		}
	}
	return nil
}

// indexProviders indexes by name and by id. A hypervisor is a provider too.
func (in *Inventory) indexProviders() map[string]*provider {
	known := map[string]*provider{}
	for _, p := range in.providers {
		known[p.name] = p
		known[p.id] = p
	}
	for _, n := range in.nodes {
		if known[n.name()] == nil {
			known[n.name()] = &provider{name: n.name(), id: n.id}
			in.providers = append(in.providers, known[n.name()])
		}
		if uuidPattern.MatchString(n.id) {
			known[n.id] = known[n.name()]
		}
	}
	delete(known, "")
	return known
}

func (in *Inventory) ownerOf(a answer, known map[string]*provider) (*provider, error) {
	if a.owner != "" && known[a.owner] == nil {
		known[a.owner] = &provider{name: a.owner}
		in.providers = append(in.providers, known[a.owner])
	}
	if p := cmp.Or(known[a.owner], namedIn(commandArguments(a.command), known),
		namedIn(filepath.Base(a.path), known), namedIn(filepath.Base(filepath.Dir(a.path)), known)); p != nil {
		return p, nil
	}
	var peers []*provider
	for _, p := range in.providers {
		if a.generation != "" && p.generation == a.generation {
			peers = append(peers, p)
		}
	}
	if len(peers) != 1 {
		return nil, fmt.Errorf("%s: nothing says whose %s these are; give it as NAME=%s, or put the name or UUID "+
			"of a listed hypervisor or resource provider in the file's name", a.path, a.kind, a.path)
	}
	in.notes.add("files that name no provider were given to the only one of their generation (NAME=FILE is surer)",
		filepath.Base(a.path)+" to "+peers[0].name)
	return peers[0], nil
}

// commandArguments leaves out a prompt, which has the name of the machine that the command ran on.
func commandArguments(promptLine string) string {
	_, arguments, _ := strings.Cut(promptLine, "resource provider")
	return arguments
}

var wordPattern = regexp.MustCompile(`[\pL\pN]+`)

// namedIn finds the longest known name that is whole words of a text.
func namedIn(text string, known map[string]*provider) (found *provider) {
	words := wordPattern.FindAllStringIndex(text, -1)
	longest := 0
	for i, first := range words {
		for _, last := range words[i:] {
			if name := text[first[0]:last[1]]; known[name] != nil && len(name) > longest {
				found = known[name]
				longest = len(name)
			}
		}
	}
	return found
}

func (in *Inventory) readAnswerRow(p *provider, k kind, r *sheet.Row) {
	switch k {
	case kindTraits:
		p.traits = append(p.traits, r.Name("name"))
		return
	case kindMemberships:
		p.aggregates = append(p.aggregates, r.Text("uuid", "name"))
		return
	case kindAllocations:
		p.instances = append(p.instances, r.Text("id"))
		return
	}
	if p.usages == nil {
		p.inventories = map[string]messages.Inventory{}
		p.usages = map[string]int64{}
	}
	class := r.Text("resourceclass")
	if !classPattern.MatchString(class) && r.Err == nil {
		r.Err = fmt.Errorf("%s: resource_class must be a name such as VCPU, not %s", r.Place, sheet.Describe(class))
	}
	if k == kindInventories && p.has(class) && r.Err == nil {
		r.Err = fmt.Errorf("%s: %s is listed twice for %s; give each provider a file of its own", r.Place, class, p.name)
	}
	if used := r.Count(sheet.Things, math.Ceil, "used", "usage"); used != nil {
		p.usages[class] = *used
	}
	if k == kindUsages {
		return
	}
	total := r.Count(sheet.Things, math.Floor, "total")
	if total == nil && r.Err == nil {
		r.Err = fmt.Errorf("%s: the inventory of %s has no total", r.Place, class)
	}
	stock := messages.Inventory{
		Total:           orZero(total),
		Reserved:        orZero(r.Count(sheet.Things, math.Ceil, "reserved")),
		AllocationRatio: orZero(r.Number("allocationratio")),
	}
	_, isStandard := standardClasses[class]
	largest := orZero(r.Count(sheet.Things, math.Floor, "maxunit"))
	isLimited := largest > 0 && largest < stock.Total
	if isLimited && !isStandard {
		stock.MaxUnit = largest
	}
	p.inventories[class] = stock
	hasSteps := orZero(r.Count(sheet.Things, math.Floor, "stepsize")) > 1 || orZero(r.Count(sheet.Things, math.Floor, "minunit")) > 1
	if isLimited && isStandard || hasSteps {
		in.notes.add("min_unit and step_size are not enforced, nor is max_unit for CPUs, memory and disk", class+" of "+p.name)
	}
}
