package search

import (
	"cmp"
	"math"
	"slices"
)

// The usual constants of BM25.
const (
	saturation   = 1.2
	lengthEffect = 0.75
)

// MaxQueryTerms bounds the work of one search; later terms are ignored.
const MaxQueryTerms = 256

// Term is an analysed word of a query, and how much it counts.
type Term struct {
	Text   string
	Weight float64
}

// Query returns the distinct terms of plain text. Nothing in it is syntax.
func Query(text string) []Term {
	var terms []Term
	new(Analyzer).Terms(text, func(term string) {
		if len(terms) < MaxQueryTerms && !slices.Contains(terms, Term{term, 1}) {
			terms = append(terms, Term{term, 1})
		}
	})
	return terms
}

// Hit is a document that has a term of the query.
type Hit struct {
	// Segment is an index into the list that was searched.
	Segment, Doc int
	Score        float64
}

// Score returns every document that has any of the terms, in the order of
// segments and documents, with its BM25 score over all the segments together.
func Score(segments []*Segment, terms []Term) ([]Hit, error) {
	return ScoreAlternatives(segments, slices.Collect(slices.Chunk(terms, 1)), 1)
}

// ScoreAlternatives is Score for groups of terms that say the same thing: a
// document counts only its best of each group. unit is the field weight that
// counts as one occurrence.
func ScoreAlternatives(segments []*Segment, groups [][]Term, unit float64) ([]Hit, error) {
	var documents, totalLength float64
	type tally struct {
		sum float64
		// best is what sum holds for group, the last one that matched.
		best  float32
		group int32
	}
	tallies := make([][]tally, len(segments))
	for i, s := range segments {
		documents += float64(s.Len())
		totalLength += float64(s.totalLength)
		tallies[i] = make([]tally, s.Len())
	}
	type match struct {
		segment, doc int
		frequency    float64
	}
	var matches []match
	for group, terms := range groups {
		for _, term := range terms {
			matches = matches[:0]
			for i, s := range segments {
				err := s.postings(term.Text, func(doc int, frequency uint32) {
					matches = append(matches, match{i, doc, float64(frequency) / unit})
				})
				if err != nil {
					return nil, err
				}
			}
			worth := term.Weight * rarity(float64(len(matches)), documents)
			for _, m := range matches {
				relativeLength := float64(segments[m.segment].lengths[m.doc]) * documents / totalLength
				t, score := &tallies[m.segment][m.doc], float32(worth*presence(m.frequency, relativeLength))
				if t.group != int32(group) {
					t.best, t.group = 0, int32(group)
				}
				if score > t.best {
					t.sum, t.best = t.sum+float64(score-t.best), score
				}
			}
		}
	}
	var hits []Hit
	for i, inSegment := range tallies {
		for doc, t := range inSegment {
			if t.sum > 0 {
				hits = append(hits, Hit{i, doc, t.sum})
			}
		}
	}
	return hits, nil
}

// rarity and presence are the two factors of BM25.
func rarity(found, among float64) float64 { return math.Log(1 + (among-found+0.5)/(found+0.5)) }

func presence(frequency, relativeLength float64) float64 {
	return saturate(saturation, frequency, relativeLength)
}

func saturate(saturation, frequency, relativeLength float64) float64 {
	return frequency * (saturation + 1) / (frequency + saturation*(1-lengthEffect+lengthEffect*relativeLength))
}

// Best returns the limit highest hits, best first. Ties keep their order.
func Best(hits []Hit, limit int) []Hit {
	if limit <= 0 {
		return nil
	}
	best := make([]Hit, 0, min(limit, len(hits))+1)
	for _, hit := range hits {
		if len(best) == limit && hit.Score <= best[limit-1].Score {
			continue
		}
		at, _ := slices.BinarySearchFunc(best, hit, func(held, hit Hit) int { return cmp.Or(cmp.Compare(hit.Score, held.Score), -1) })
		best = slices.Insert(best, at, hit)
		best = best[:min(len(best), limit)]
	}
	return best
}
