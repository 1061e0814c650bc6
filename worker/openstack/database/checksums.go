package database

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// blockSize is how many ids share a checksum.
const blockSize = 64

// table is one that has no index by which to find its changes. Any search must go through all its rows, and so it
// may as well sum them. Unlike a timestamp, a checksum misses no late commit, no wrong clock and no row that was removed.
type table struct {
	name string
	// key is the column that says what a row is about, columns are those that matter, and where says which rows do.
	key, columns, where string
}

// checksums holds the blocks of a table, by number. Neither it nor its blocks are ever changed.
type checksums map[int64]block

type block struct {
	sum  int64
	rows []summedRow
}

type summedRow struct {
	key string
	sum int64
}

// changed returns the keys of the rows that are new, different or gone since the checksums were taken, and replaces those.
// The database sends one row for each block, and then the rows of the blocks that differ. db must be a snapshot.
func (t table) changed(ctx context.Context, db querier, sums *checksums) (keys []string, err error) {
	// The weight keeps two opposite changes from cancelling each other out.
	rowSum := fmt.Sprintf("CRC32(CONCAT_WS(' ', %s, %s)) * (1 + id MOD %d)", t.key, t.columns, blockSize)
	last, next := *sums, checksums{}
	var number, sum int64
	var ranges []string
	query := fmt.Sprintf("SELECT id DIV %d, SUM(%s) FROM %s WHERE %s GROUP BY 1", blockSize, rowSum, t.name, t.where)
	err = each(ctx, db, query, nil, []any{&number, &sum}, func() {
		if known, exists := last[number]; exists && known.sum == sum {
			next[number] = known
		} else {
			ranges = append(ranges, fmt.Sprintf("id BETWEEN %d AND %d", number*blockSize, (number+1)*blockSize-1))
		}
	})
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(ranges, 100) {
		var row summedRow
		query := fmt.Sprintf("SELECT id DIV %d, %s, %s FROM %s WHERE %s AND (%s)", blockSize, t.key, rowSum, t.name, t.where, strings.Join(some, " OR "))
		err := each(ctx, db, query, nil, []any{&number, &row.key, &row.sum}, func() {
			next[number] = block{sum: next[number].sum + row.sum, rows: append(next[number].rows, row)}
		})
		if err != nil {
			return nil, err
		}
	}
	for _, row := range inOnlyOne(last.rowsThatDiffer(next), next.rowsThatDiffer(last)) {
		keys = append(keys, row.key)
	}
	*sums = next
	return slices.Compact(slices.Sorted(slices.Values(keys))), nil
}

// rowsThatDiffer lists the rows of each block whose sum is not the same in other.
func (c checksums) rowsThatDiffer(other checksums) (rows []summedRow) {
	for number, b := range c {
		if b.sum != other[number].sum {
			rows = append(rows, b.rows...)
		}
	}
	return rows
}

// inOnlyOne lists the values that one list has and the other lacks.
func inOnlyOne[T comparable](a, b []T) []T {
	return differingKeys(setOf(a), setOf(b))
}

func setOf[T comparable](list []T) map[T]bool {
	set := make(map[T]bool, len(list))
	for _, value := range list {
		set[value] = true
	}
	return set
}

// differingKeys lists the members that one set has and the other lacks.
func differingKeys[T comparable](a, b map[T]bool) (keys []T) {
	for key := range a {
		if !b[key] {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if !a[key] {
			keys = append(keys, key)
		}
	}
	return keys
}
