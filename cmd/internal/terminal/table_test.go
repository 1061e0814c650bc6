package terminal

import "testing"

func TestLayout(t *testing.T) {
	for _, test := range []struct {
		name   string
		header []string
		rows   [][]any
		want   string
	}{
		{"numbers align right and text left", []string{"HOST", "N", "WEIGHT"},
			[][]any{{"a", 100, 1.5}, {"compute-1", Right("7%"), -10.0}},
			"HOST         N   WEIGHT\na          100    1.500\ncompute-1   7%  -10.000\n"},
		{"wide characters take two cells", []string{"HOST", "N"}, [][]any{{"計算機", 1}}, "HOST    N\n計算機  1\n"},
		{"control characters are shown, not sent", nil, [][]any{{"a\x1b[2J\n", 1}}, `a\x1b[2J\n  1` + "\n"},
		{"a column without text is left out", []string{"HOST", "NOTE", "N"}, [][]any{{"a", "", 1}}, "HOST  N\na     1\n"},
		{"rows may differ in length", nil, [][]any{{"a"}, {"bb", "c"}}, "a\nbb  c\n"},
		{"a table without rows keeps its header", []string{"HOST", "N"}, nil, "HOST  N\n"},
	} {
		t.Run(test.name, func(t *testing.T) {
			table := NewTable(test.header...)
			for _, row := range test.rows {
				table.Add(row...)
			}
			if got := table.String(); got != test.want {
				t.Errorf("got\n%swant\n%s", got, test.want)
			}
		})
	}
}

func TestBar(t *testing.T) {
	for _, test := range []struct {
		name           string
		used, capacity float64
		want           string
	}{
		{"nothing used is empty", 0, 10, "░░░░"},
		{"nothing of nothing is empty", 0, 0, "░░░░"},
		{"a little shows", 1, 1000, "█░░░"},
		{"half is half", 5, 10, "██░░"},
		{"nearly full is not full", 999, 1000, "███░"},
		{"overbooked is full", 20, 10, "████"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := Bar(test.used, test.capacity, 4); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestCutSplitsNoWideCharacter(t *testing.T) {
	for width, want := range []string{"", "a", "a", "a計", "a計b", "a計b"} {
		if got := Cut("a計b", width); got != want {
			t.Errorf("in %d cells: got %q, want %q", width, got, want)
		}
	}
}
