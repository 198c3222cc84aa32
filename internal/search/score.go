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
	var documents, totalLength float64
	scores := make([][]float64, len(segments))
	for i, s := range segments {
		documents += float64(s.Len())
		totalLength += float64(s.totalLength)
		scores[i] = make([]float64, s.Len())
	}
	type match struct {
		segment, doc int
		frequency    float64
	}
	var matches []match
	for _, term := range terms {
		matches = matches[:0]
		for i, s := range segments {
			err := s.postings(term.Text, func(doc int, frequency uint32) {
				matches = append(matches, match{i, doc, float64(frequency)})
			})
			if err != nil {
				return nil, err
			}
		}
		found := float64(len(matches))
		rarity := term.Weight * math.Log(1+(documents-found+0.5)/(found+0.5))
		for _, m := range matches {
			relativeLength := float64(segments[m.segment].lengths[m.doc]) * documents / totalLength
			damping := saturation * (1 - lengthEffect + lengthEffect*relativeLength)
			scores[m.segment][m.doc] += rarity * m.frequency * (saturation + 1) / (m.frequency + damping)
		}
	}
	var hits []Hit
	for i, inSegment := range scores {
		for doc, score := range inSegment {
			if score > 0 {
				hits = append(hits, Hit{i, doc, score})
			}
		}
	}
	return hits, nil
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
