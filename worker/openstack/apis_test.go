package openstack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/novasched/novasched/worker/openstack/keystone"
)

// The links name another host, as they do behind a proxy.
func TestACloudOfCloudsYAMLIsReadToItsLastPage(t *testing.T) {
	hypervisor := func(name string) string {
		return fmt.Sprintf(`{"id": "1", "hypervisor_hostname": %q, "service": {"host": %[1]q}, "vcpus": 8, "memory_mb": 8192, "state": "up"}`, name)
	}
	server := func(id string) string {
		return fmt.Sprintf(`{"id": %q, "name": "vm", "addresses": {}, "OS-EXT-SRV-ATTR:host": "b", "flavor": {"original_name": "s", "vcpus": 1, "ram": 512, "disk": 1}}`, id)
	}
	group := func(id, member string) string {
		return fmt.Sprintf(`{"server_groups": [{"id": %q, "name": "g", "policy": "affinity", "members": [%q]}]}`, id, member)
	}
	pages := map[string]string{
		"/os-hypervisors/detail":                       `{"hypervisors": [` + hypervisor("a") + `], "hypervisors_links": [{"rel": "next", "href": "http://proxy.invalid/x?marker=a"}]}`,
		"/os-hypervisors/detail?marker=a":              `{"hypervisors": [` + hypervisor("b") + `]}`,
		"/os-services?binary=nova-compute":             `{"services": [{"binary": "nova-compute", "host": "far", "status": "UNKNOWN"}]}`,
		"/os-aggregates":                               `{"aggregates": []}`,
		"/flavors/detail?is_public=None":               `{"flavors": []}`,
		"/os-server-groups?all_projects=True":          group("g1", "vm1"),
		"/os-server-groups?all_projects=True&offset=1": group("g2", "vm2"),
		"/os-server-groups?all_projects=True&offset=2": `{"server_groups": []}`,
		"/servers/detail?all_tenants=True":             `{"servers": [` + server("vm1") + `], "servers_links": [{"rel": "next", "href": "http://proxy.invalid/x?marker=vm1"}]}`,
		"/servers/detail?marker=vm1":                   `{"servers": [` + server("vm2") + `]}`,
		"/resource_providers":                          `{"resource_providers": []}`,
	}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, `{"token": {"catalog": [{"type": "compute", "endpoints": [%s]}, {"type": "placement", "endpoints": [%[1]s]}]}}`,
				`{"interface": "public", "url": "http://`+r.Host+`"}`)
			return
		}
		fmt.Fprint(w, pages[r.URL.RequestURI()])
	}))
	defer web.Close()
	file := filepath.Join(t.TempDir(), "clouds.yaml")
	must(t, os.WriteFile(file, []byte("clouds: {lab: {auth: {auth_url: '"+web.URL+"/v3', user_id: u, password: p, project_id: p}}}"), 0o600))
	t.Setenv("OS_CLIENT_CONFIG_FILE", file)
	session, err := keystone.FromEnvironment("lab")
	must(t, err)
	reading, err := readAPIs(t.Context(), session, nil)
	must(t, err)
	fleet := reading.fleet
	expect(t, "nodes and instances", []int{len(fleet.Reports), len(fleet.Instances)}, []int{2, 2})
	expect(t, "the second page's group", fleet.Instances[1].InstanceGroup.UUID, "g2")
	expect(t, "a cell is silent", reading.partial, true)
	expectIn(t, fleet.Notes, "without their images' properties")
}
