package weighers

import (
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var (
	imageMultiplier = multiplier("image_props_weight_multiplier", "0.0", "Above 0 prefers hosts whose instances have the image's properties; below 0 spreads.")
	imageFactors    = plugin.Factors("filter_scheduler", "image_props_weight_setting",
		"How much each image property counts for ImagePropertiesWeigher, as name=factor. Empty: each counts 1.")
)

// imagePropertiesWeigher counts, over a node's described instances, the properties that their images share with the request's.
var imagePropertiesWeigher = Weigher{
	Name:       "ImagePropertiesWeigher",
	Multiplier: imageMultiplier,
	Options:    []plugin.Option{imageFactors},
	New: func(s plugin.Settings) (Scale, error) {
		// The weigher reads every instance, so as in Nova no aggregate can turn it on.
		if s.Float(imageMultiplier) == 0 {
			return Scale{}, nil
		}
		factors := map[string]float64{}
		for _, f := range s.Factors(imageFactors) {
			factors[f.Name] = f.Factor
		}
		return Scale{Prepare: func(spec *plugin.RequestSpec) Score {
			wanted := countedProperties(spec, factors)
			if wanted == nil {
				return Score{}
			}
			const stepsPerProperty = 20
			return Score{Raw: wanted.sumOver, Key: fmt.Sprintf("%#v", wanted), Cost: stepsPerProperty * int64(len(wanted))}
		}}, nil
	},
}

type countedProperty struct {
	name, value string
	factor      float64
}

// imageProperties is sorted by name, because the order of a sum decides its last bit.
type imageProperties []countedProperty

// countedProperties keeps the names as the request gives them, since descriptions do too.
func countedProperties(spec *plugin.RequestSpec, factors map[string]float64) (counted imageProperties) {
	if spec.Image == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Image.Properties)) {
		factor := factors[name]
		if len(factors) == 0 {
			factor = 1
		}
		if value, _ := plugin.CanonicalProperty(name, spec.Image.Properties[name]); factor != 0 {
			counted = append(counted, countedProperty{name: name, value: value, factor: factor})
		}
	}
	return counted
}

func (wanted imageProperties) sumOver(h *state.HostState) (sum float64) {
	for _, instance := range h.Instances() {
		if instance.Description == nil || instance.Description.Image == nil {
			continue
		}
		for _, p := range wanted {
			given, has := instance.Description.Image.Properties[p.name]
			if value, _ := plugin.CanonicalProperty(p.name, given); has && value == p.value {
				sum += p.factor
			}
		}
	}
	return sum
}
