package search

import bleve "github.com/blevesearch/bleve/v2/search"

// Distance counts the edits between two words, and stops once it is over most.
func Distance(a, b string, most int) (distance int, over bool) {
	return bleve.LevenshteinDistanceMax(a, b, most)
}
