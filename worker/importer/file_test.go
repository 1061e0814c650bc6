package importer

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/novasched/novasched/messages"
)

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// spellings all say the same of one host.
var spellings = map[string]string{
	"plain CSV":                    "host,vcpus,memory_mb,ram_allocation_ratio,cell\na,8,16384,1.5,Köln\n",
	"a BOM and CRLF":               "\ufeffhost,vcpus,memory_mb,ram_allocation_ratio,cell\r\na,8,16384,1.5,Köln\r\n",
	"CR and no last line end":      "host,vcpus,memory_mb,ram_allocation_ratio,cell\ra,8,16384,1.5,Köln",
	"Windows-1252":                 "host,vcpus,memory_mb,ram_allocation_ratio,cell\na,8,16384,1.5,K\xf6ln\n",
	"decomposed accents":           "host,vcpus,memory_mb,ram_allocation_ratio,cell\na,8,16384,1.5,Ko\u0308ln\n",
	"UTF-16 with tabs":             utf16("Host\tvCPUs\tMemory MB\tRAM allocation ratio\tCell\na\t8\t16384\t1.5\tKöln\n"),
	"German numbers":               "sep=;\nHOST;VCPUS;MEMORYMB;RAM_ALLOCATION_RATIO;CELL\na;8;16.384;1,5;Köln\n",
	"German numbers among commas":  "host,vcpus,memory_mb,ram_allocation_ratio,cell\na,8,16.384,\"1,5\",Köln\n",
	"thousands and spaces":         "host, vcpus, memory_mb, ram_allocation_ratio, cell\n a , 8.0, \"16,384\", 1.5, Köln\n",
	"a title, blanks and a total":  "Fleet, \"May\"\n\n,host,vcpus,memory_mb,ram_allocation_ratio,cell\n,,,,,\n,a,8,16384,1.5,Köln,,\n,Total,8,16384,,\n",
	"units in the header":          "Hostname,cpu_milli,Total RAM (GiB),ram_allocation_ratio,cell\na,8000,16,1.5,Köln\n",
	"units at the end of a header": "Host,NumCpu,TotalMemoryGiB,ram_allocation_ratio,cell\na,8,16,1.5,Köln\n",
	"a table in box characters":    "┌─┬─┐\n│ host │ vcpus │ memory_mb │ ram_allocation_ratio │ cell │\n╞═╪═╡\n│ a │ 8 │ 16384 │ 1.5 │ Köln │\n└─┴─┘\n",
	"full-width digits":            "host,vcpus,memory_mb,ram_allocation_ratio,cell\na,８,１６３８４,１．５,Köln\n",
	"units in the cells":           "host,cores,memory,ram_allocation_ratio,cell\na,8,16 GB,1.5,Köln\n",
	"a drawn table":                "+--+\n| host | vcpus | memory_mb | ram_allocation_ratio | cell |\n+--+\n| a | 8 | 16384 | 1.5 | Köln |\n+--+\n",
	"a table in Markdown":          "# Fleet\n\n| Host | vCPUs | Memory MB | RAM allocation ratio | Cell |\n|---|--:|--:|--:|---|\n| a | 8 | 16384 | 1.5 | Köln |\n",
	"a title that looks like YAML": "Host: all\nCell: any\nhost,vcpus,memory_mb,ram_allocation_ratio,cell\na,8,16384,1.5,Köln\n",
	"Field and Value as CSV":       "Field,Value\nhost,a\nvcpus,8\nmemory_mb,16384\nram_allocation_ratio,1.5\ncell,Köln\n",
	"YAML":                         "---\nhost: a\nvcpus: 8\nmemory_mb: 16384\nram_allocation_ratio: 1.5\ncell: Köln\n",
	"YAML from a web page":         "-\u00a0host:\u00a0a\n  vcpus: 8\n  memory_mb:\u00a016384\n  ram_allocation_ratio: 1.5\n  cell: Köln\n",
	"JSON between coloured prompts": "\x1b[32mme@ctl\x1b[0m:~$ cat a\nWARNING: old client\n" +
		`{"host": "a", "vcpus": 8, "memory_mb": 16384, "ram_allocation_ratio": 1.5, "cell": "Köln"}(venv) [me@ctl ~]$ `,
	"one hypervisor of the API": `{"hypervisor": {"id": 1, "hypervisor_hostname": "a", "vcpus": 8, "memory_mb": 16384, "ram_allocation_ratio": 1.5, "cell": "Köln"}}`,
	"a list of reports":         `[{"host": "a", "vcpus": "8", "memory_mb": 16384.0, "ram_allocation_ratio": 1.5, "cell": "Köln", "local_gb": null}]`,
}

func TestEverySpellingOfAHostReadsTheSame(t *testing.T) {
	want := []messages.NodeReport{{Host: "a", Node: "a", VCPUs: 8, MemoryMB: 16384, RAMAllocationRatio: 1.5, Cell: "Köln"}}
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			if got := mustRead(t, Options{}, "hosts.csv", text).Reports; !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

const header = "host,vcpus,memory_mb\n"

var badFiles = map[string]struct{ text, want string }{
	"an empty file":                {" \n", "the file is empty"},
	"a workbook":                   {"PK\x03\x04...", "save the sheet as CSV"},
	"binary data":                  {"a\x00b", "not text"},
	"prose":                        {"Dear all", "neither JSON, YAML nor"},
	"a header alone":               {header, "no rows"},
	"JSON that is cut off":         {`{"hypervisors": [{"id": 1`, "cut off"},
	"broken JSON":                  {"{\n\"a\": 1,\n}", "line 3: invalid JSON"},
	"JSON without its beginning":   {"  \"vCPUs\": 1\n },\n {\"host\": \"a\"}]", "line 1: "},
	"broken YAML":                  {"- host: a\n  vcpus: [1\n", "-f json"},
	"the output of -f value":       {"1 cmp1 QEMU 192.0.2.1 up 4 32 8192 65536\n", "-f json"},
	"the output of -f shell":       {"hypervisor_hostname=\"a\"\nvcpus=\"4\"\n", "-f json"},
	"a list without --long":        {"ID,Hypervisor Hostname,State\n1,a,up\n", "hypervisor list --long"},
	"host show":                    {"Host,Project,CPU,Memory MB,Disk GB\na,(used_now),2,64,1\n", "hypervisor show NAME"},
	"hypervisor stats show":        {`{"count": 2, "running_vms": 1, "vcpus": 8, "memory_mb": 64}`, "hypervisor list --long"},
	"inventory show":               {"allocation_ratio: 1.0\nreserved: 0\nstep_size: 1\ntotal: 8\n", "inventory list"},
	"another service's table":      {"+--+--+\n| Size | Type |\n+--+--+\n| 1 | ssd |\n+--+--+\n", "hypervisor list --long"},
	"VMs without their memory":     {"VM,CPUs,Host\nweb,2,esx1\n", "--column vm_memory_mb=HEADER"},
	"a VM in no known state":       {"VM,CPUs,Memory,Host,State\nweb,2,64,esx1,sold\n", "line 2: State must be a VM's state"},
	"a VM without a name":          {"VM,CPUs,Memory,Host\n,2,64,esx1\n", "line 2: the VM has no name"},
	"VMs that could be hosts":      {"Name,Host,vCPUs,Memory MB\nweb,a,2,64\ndb,a,4,64\n", "--column 'vm_name=Name'"},
	"one VM on each host":          {"name,host,vcpus,memory_gb\ndb,a,8,32\nw,b,2,4\n", "line 2: this row could describe the host a, or a VM db on it"},
	"VMs in a state of hosts too":  {"Instance,Hypervisor,vCPUs,RAM,Status\ndb,a,8,32 GB,Active\n", "--column 'ignore=Instance'"},
	"sockets beside cores":         {"Host,CPUs,Cores,Memory MB\na,2,40,64\n", "--column 'vcpus=Cores'"},
	"vCPUs beside physical CPUs":   {"Host,vCPUs,pCPUs,Memory MB\na,148,40,64\n", "vCPUs and pCPUs could each be"},
	"a percentage for capacity":    {"Host,vCPUs,Memory %\na,2,64\n", "no file gives memory_mb"},
	"a row that a terminal folded": {"+--+\n| host | vcpus | memory_mb |\n+--+\n| a | 8 | 16\n384 |\n+--+\n", "cut or folded"},
	"a group of no known policy":   {"ID,Name,Policy,Members\ng,db,near,vm1\n", "line 2: instance_group.policy"},
	"an error of Nova's":           {`{"forbidden": {"code": 403, "message": "Policy says no"}}`, "Policy says no"},
	"an error of Placement's":      {`{"errors": [{"title": "Not Found", "detail": "No such provider"}]}`, "No such provider"},
	"a list of numbers":            {`[1]`, "entry 1 must be a JSON map"},
	"a table of something else":    {"name,cpu_milli,memory_mib\npod,500,64\n", "--column host=HEADER"},
	"a blank capacity":             {header + "a,8,\nb,8,64\n", "no file gives memory_mb"},
	"a word for a number":          {"Title\n" + header + "a,many,64\n", `line 3: vcpus must be a number, not "many"`},
	"a fraction of a CPU":          {header + "a,2.5,64\n", "must be a whole number"},
	"a negative size":              {header + "a,2,-64\n", "must not be negative"},
	"a size too large":             {header + "a,2,1e30\n", "must be a whole number up to"},
	"a number with two readings":   {"host;vcpus;memory_mb\na;2;64.000\n", "a fraction or thousands"},
	"a unit of something else":     {header + "a,2 GB,64\n", "does not measure"},
	"two columns for memory":       {"host,vcpus,memory_mb,memory_gb\na,2,1024,2\n", "two columns for one thing"},
	"too many cells":               {header + "a,2,16,384\n", "line 2: there are 4 cells"},
	"a row that is cut off":        {"host,vcpus,memory_mb,local_gb\na,2,16", "line 2: the row is cut off"},
	"an open quote":                {header + "\"a,2,64\nb,2,64\n", "quote"},
	"a host without a name":        {header + ",2,64\n", "line 2: the host has no name"},
	"a name unfit for a subject":   {header + "a b,2,64\n", "line 2: host: must hold no space"},
	"one host with two sizes":      {header + "a,2,64\na,4,64\n", "line 3: a is listed again with another vcpus"},
	"an unknown status":            {"host,vcpus,memory_mb,status\na,2,64,sold\n", "must be enabled or disabled"},
	"a broken literal":             {"Name,Hosts\nssd,\"['a', \"\n", "must be a Python or JSON literal"},
	"aggregates without hosts":     {`[{"ID": 1, "Name": "ssd", "Availability Zone": null}]`, "aggregate list --long"},
	"an aggregate without a name":  {"Name,Hosts\n,a\n", "line 2: the name is missing"},
	"usages of nobody":             {`{"usages": {"VCPU": 1}}`, "give it as NAME="},
	"flavors":                      {`{"flavors": []}`, "without an export of servers"},
	"server groups":                {`{"server_groups": []}`, "without an export of servers"},
	"Placement's aggregates":       {`{"aggregates": ["00000000-0000-4000-8000-000000000001"]}`, "export Nova's"},
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for name, c := range badFiles {
		t.Run(name, func(t *testing.T) {
			if _, err := read(t, Options{}, "export", c.text); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	for _, c := range badFiles {
		f.Add(c.text)
	}
	f.Add(hypervisors + services + aggregates + providers + inventories + usages)
	f.Fuzz(func(t *testing.T, text string) {
		in := NewInventory(Options{})
		if in.Add(Source{Name: "export", Provider: "a.example"}, strings.NewReader(text)) != nil {
			return
		}
		fleet, err := in.Fleet()
		if err != nil {
			return
		}
		for _, report := range fleet.Reports {
			payload, _ := messages.JSON.Marshal(report)
			if _, err := messages.UnmarshalReport(report.Host, payload); err != nil {
				t.Errorf("a worker would drop %+v: %v", report, err)
			}
		}
	})
}
