package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// server is what the exports say of one instance. A cloud has many, so it keeps little.
type server struct {
	id, name, host, node string
	project              string
	// zone is the one that the instance is in, or with askedZone the one that it asked for, if any.
	zone      string
	askedZone bool
	// flavor is the server's own copy, which Nova gives from microversion 2.47. Otherwise it is only named.
	flavor               *messages.Flavor
	flavorID, flavorName string
	image                *messages.Image
	fromVolume           bool
	hints                map[string][]string
	state                messages.InstanceState
	// sheet is the path of the sheet of VMs that the instance is from. It is empty for one of Nova's.
	sheet string

	// runsOn is set by applyServers.
	runsOn *node
}

// serverKeys are the columns that addServer reads, other than those that hosts have too.
var serverKeys = []string{
	"osextsrvattrhost", "osextsrvattrhypervisorhostname", "osextazavailabilityzone", "pinnedavailabilityzone",
	"projectid", "tenantid", "flavorname", "flavorid", "image", "imageid", "schedulerhints",
	"osextststaskstate", "taskstate", "osextstsvmstate",
	// Nothing reads these. They are known so that a wrapped table's second line is not taken for "host" or "id".
	"osextsrvattrhostname", "osextsrvattrreservationid", "osextsrvattrramdiskid", "osextsrvattrkernelid", "osextsrvattrinstancename",
}

// nameAndID matches how `server show` prints a flavor or an image.
var nameAndID = regexp.MustCompile(`^(.*?) ?\(([^()]+)\)$`)

// addServer adds to what earlier rows said of the same server.
func (in *Inventory) addServer(r *sheet.Row) {
	id := r.Name("id")
	if status := r.Text("status"); status == "SHELVED_OFFLOADED" || status == "DELETED" {
		return
	}
	s := in.servers[id]
	if s == nil {
		s = &server{id: strings.Clone(id)}
		in.servers[s.id] = s
	}
	// A table's cells are parts of one string for each row, which must not all be kept.
	s.name = cmp.Or(strings.Clone(r.Text("name")), s.name)
	if host, node := r.Text("osextsrvattrhost", "host"), r.Text("osextsrvattrhypervisorhostname"); host != "" || node != "" {
		s.host = in.shared(host)
		s.node = in.shared(node)
	}
	s.project = cmp.Or(in.shared(r.Text("projectid", "tenantid")), s.project)
	if r.Has("pinnedavailabilityzone") {
		s.zone = in.shared(r.Text("pinnedavailabilityzone"))
		s.askedZone = true
	} else if !s.askedZone {
		s.zone = cmp.Or(in.shared(r.Text("osextazavailabilityzone", "availabilityzone")), s.zone)
	}
	s.state = cmp.Or(novaState(r), s.state)
	in.readServerFlavor(s, r)
	in.readServerImage(s, r)
	if c := r.Find("schedulerhints"); c != nil {
		s.hints = hintsOf(r, c)
	}
}

// shared returns one copy of a text that many servers have.
func (in *Inventory) shared(text string) string {
	held, found := in.texts[text]
	if !found {
		held = strings.Clone(text)
		in.texts[held] = held
	}
	return held
}

func (in *Inventory) readServerFlavor(s *server, r *sheet.Row) {
	id := r.Text("flavorid")
	name := r.Text("flavorname")
	if c := r.Find("flavor"); c != nil {
		text := sheet.Scalar(c.Value)
		if fields := r.Map(c); fields["vcpus"] != nil {
			s.flavor = in.ownFlavor(r, fields)
		} else if text == "" {
			id = sheet.Scalar(fields["id"])
		} else {
			name = text
		}
	}
	if id != "" || name != "" {
		s.flavorID = in.shared(id)
		s.flavorName = in.shared(name)
	}
}

// ownFlavor reads the flavor inside a server. Servers with equal ones share the result.
func (in *Inventory) ownFlavor(r *sheet.Row, fields map[string]any) *messages.Flavor {
	key := fmt.Sprintf("%#v", fields)
	if in.ownFlavors[key] == nil {
		inner := sheet.NewRow(r.Place + ": flavor")
		for name, value := range unflatten(fields) {
			inner.Add(name, value)
		}
		flavor, err := readFlavor(inner)
		flavor.Name = cmp.Or(inner.Text("originalname"), flavor.Name)
		in.ownFlavors[key] = &flavor
		r.Err = cmp.Or(r.Err, err)
	}
	return in.ownFlavors[key]
}

// unflatten undoes the way in which the client prints a map inside a map: outer.inner='value'.
func unflatten(fields map[string]any) map[string]any {
	nested := map[string]any{}
	for name, value := range fields {
		if outer, inner, found := strings.Cut(name, "."); found {
			child(nested, outer)[inner] = value
		} else {
			nested[name] = value
		}
	}
	return nested
}

func (in *Inventory) readServerImage(s *server, r *sheet.Row) {
	c := r.Find("imageid", "image")
	if c == nil {
		// The API gives "" for a server that boots from a volume. The client's short list also does for a deleted image.
		s.fromVolume = s.fromVolume || r.Has("imageid") || r.HasAll("image", "addresses")
		return
	}
	id := sheet.Scalar(c.Value)
	if match := nameAndID.FindStringSubmatch(id); match != nil {
		id = match[2]
	}
	fields := as[map[string]any](c.Value)
	id = cmp.Or(id, sheet.Scalar(fields["id"]))
	switch {
	case strings.ReplaceAll(id, " ", "") == "bootedfromvolume":
		s.fromVolume = true
	case uuidPattern.MatchString(id):
		image := &messages.Image{ID: in.shared(id), Properties: imageProperties(as[map[string]any](fields["properties"]))}
		key := fmt.Sprint(*image)
		in.ownImages[key] = cmp.Or(in.ownImages[key], image)
		s.image = in.ownImages[key]
	}
}

// hintsOf leaves out the hints that Nova itself consumes before it schedules.
func hintsOf(r *sheet.Row, c *sheet.Cell) (hints map[string][]string) {
	for name, value := range r.Map(c) {
		if name == "group" || strings.HasPrefix(name, "_nova") {
			continue
		}
		list, isList := value.([]any)
		if !isList && name != "query" {
			list, isList = r.Structure(&sheet.Cell{Header: c.Header, Value: value}).([]any)
		}
		if !isList {
			list = []any{value}
		}
		for _, member := range list {
			if hints == nil {
				hints = map[string][]string{}
			}
			hints[name] = append(hints[name], sheet.Scalar(member))
		}
	}
	return hints
}

// applyServers lists each server on its node. It tries a server's host as a node too,
// since the client's column holds either, by its version.
func (in *Inventory) applyServers() {
	byHost := map[string][]*node{}
	byNode := map[string][]*node{}
	byInstance := map[string]*node{}
	byShortName := shortNames{}
	for _, n := range in.nodes {
		byShortName.add(n)
		byHost[n.text("host")] = append(byHost[n.text("host")], n)
		byNode[n.name()] = append(byNode[n.name()], n)
		for _, id := range n.list("instances") {
			byInstance[id] = n
		}
	}
	for _, id := range sortedKeys(in.servers) {
		s := in.servers[id]
		nodes := byNode[cmp.Or(s.node, s.host)]
		if len(nodes) != 1 {
			nodes = byHost[s.host]
		}
		if len(nodes) == 0 && s.sheet != "" {
			nodes = byShortName.find(s.host)
		}
		s.runsOn = byInstance[s.id]
		switch {
		case len(nodes) == 1:
			s.runsOn = nodes[0]
			nodes[0].facts["instances"] = append(nodes[0].list("instances"), s.id)
		case s.runsOn != nil || len(in.nodes) == 0:
		case s.sheet != "" && s.host == "":
			in.notes.add("VMs on no host were left out", cmp.Or(s.name, s.id))
		case s.host == "" && s.node == "":
			in.notes.add("servers on no host were left out (only an administrator's `"+exportServers+"` shows hosts)", cmp.Or(s.name, s.id))
		default:
			in.notes.add("servers were left out whose host is not one node of these files", cmp.Or(s.node, s.host))
		}
	}
	for _, n := range in.nodes {
		if n.has("instances") {
			n.facts["instances"] = sortedSet(n.list("instances"))
		}
	}
}
