package database

import "context"

// Flavor is a flavor in the shape of the compute API's answers.
type Flavor struct {
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	VCPUs      int64             `json:"vcpus"`
	RAM        int64             `json:"ram"`
	Disk       int64             `json:"disk"`
	Ephemeral  int64             `json:"OS-FLV-EXT-DATA:ephemeral"`
	Swap       int64             `json:"swap"`
	ExtraSpecs map[string]string `json:"extra_specs"`
}

// Flavors reads all flavors, in order of name.
func (n *Nova) Flavors(ctx context.Context) (flavors []Flavor, err error) {
	var f Flavor
	var key, value string
	err = each(ctx, n.api, `SELECT flavorid, name, vcpus, memory_mb, COALESCE(root_gb, 0), COALESCE(ephemeral_gb, 0), swap,
		COALESCE(s.key, ''), COALESCE(s.value, '') FROM flavors f LEFT JOIN flavor_extra_specs s ON s.flavor_id = f.id ORDER BY name`,
		nil, []any{&f.ID, &f.Name, &f.VCPUs, &f.RAM, &f.Disk, &f.Ephemeral, &f.Swap, &key, &value}, func() {
			if len(flavors) == 0 || flavors[len(flavors)-1].ID != f.ID {
				f.ExtraSpecs = map[string]string{}
				flavors = append(flavors, f)
			}
			if key != "" {
				f.ExtraSpecs[key] = value
			}
		})
	return flavors, blame("the API database", err)
}
