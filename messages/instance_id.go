package messages

import "strings"

// CanonicalID is equal for two ids of the same instance. Tools differ in whether they write a
// UUID in capitals, so a UUID is turned to lower case. Any other id is returned as it is.
func CanonicalID(id string) string {
	const uuidLength = 36
	if len(id) != uuidLength {
		return id
	}
	capitals := false
	for i := range uuidLength {
		capitals = capitals || id[i]-'A' <= 'F'-'A'
	}
	if !capitals || !isUUID(id) {
		return id
	}
	return strings.ToLower(id)
}

func isUUID(id string) bool {
	for i := range len(id) {
		allowed := "0123456789abcdefABCDEF"
		if i == 8 || i == 13 || i == 18 || i == 23 {
			allowed = "-"
		}
		if strings.IndexByte(allowed, id[i]) < 0 {
			return false
		}
	}
	return true
}
