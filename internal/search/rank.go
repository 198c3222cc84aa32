package search

import (
	"slices"
	"unicode/utf8"
)

// MaxQuestionTerms is how many terms a Part can tell apart.
const MaxQuestionTerms = 64

// extraWeight is that of a term which only repeats others in another form.
const extraWeight = 0.3

// Question is Query for Fine fields. The first words of its terms are those
// that every place with the exact text has.
func Question(text string) (terms []Term, words int) {
	var plain, extra []Term
	var analyzer Analyzer
	analyzer.scan(text, Fine, func(t *term, isExtra bool) {
		list, next := &plain, Term{t.text, 1}
		if isExtra {
			list = &extra
			if utf8.RuneCountInString(t.text) == 1 {
				next.Weight = extraWeight
			}
		}
		if len(*list) < MaxQuestionTerms && !slices.Contains(*list, next) {
			*list = append(*list, next)
		}
	})
	if len(plain) == 0 {
		return extra, len(extra)
	}
	stops := map[string]bool{}
	for _, w := range analyzer.words {
		stops[w.text] = stops[w.text] || w.stop
	}
	extra = slices.DeleteFunc(extra, func(t Term) bool { return stops[t.Text] || slices.Contains(plain, Term{t.Text, 1}) })
	terms = append(plain, extra...)
	return terms[:min(len(terms), MaxQuestionTerms)], len(plain)
}

// grouping divides a segment's documents among entries, in order.
type grouping struct {
	// first has each entry's first document, and then the number of documents.
	first []int32
	// of has each document's entry, or -1 if that is hidden.
	of []int32
	// lengths has the length of each entry.
	lengths []uint64
	live    []bool
	// whole keeps the segment mapped.
	whole *Segment
	// These count what is not hidden.
	entries, documents, length float64
}

// Part is how one document of an entry matched.
type Part struct {
	Score float64
	// Terms has bit i set if the document has term i.
	Terms uint64
}

// Match is an entry that has a term of the query.
type Match struct {
	// Segment is an index into the list that was searched.
	Segment, Entry int
	// Whole is the score of the entry as one document.
	Whole float64
	Parts []Part
}

// Best returns the index of the highest part.
func (m Match) Best() (best int) {
	for i, part := range m.Parts {
		if part.Score > m.Parts[best].Score {
			best = i
		}
	}
	return best
}

// Rank scores the entries of Views' segments with BM25, both whole and a
// document at a time. It also returns what each term is worth, by its weight
// and its rarity among documents. There may be up to MaxQuestionTerms terms.
func Rank(segments []*Segment, terms []Term) (matches []Match, worth []float64, err error) {
	var entries, documents, length float64
	// slots has, for each entry, its place in matches plus one.
	slots := make([][]int32, len(segments))
	for i, s := range segments {
		entries, documents, length = entries+s.entries.entries, documents+s.entries.documents, length+s.entries.length
		slots[i] = make([]int32, len(s.entries.lengths))
	}
	length = max(length, 1)
	// A posting is a term's frequency in a part of a match, or in the whole.
	type posting struct {
		match, part       int32
		frequency, length float32
	}
	var inParts, inWholes []posting
	var free []Part
	for bit, term := range terms {
		inParts, inWholes = inParts[:0], inWholes[:0]
		for i, s := range segments {
			group := s.entries
			err := s.postings(term.Text, func(doc int, frequency uint32) {
				entry := group.of[doc]
				if entry < 0 {
					return
				}
				if slots[i][entry] == 0 {
					size := int(group.first[entry+1] - group.first[entry])
					if size > len(free) {
						free = make([]Part, max(size, 1024))
					}
					matches, free = append(matches, Match{Segment: i, Entry: int(entry), Parts: free[:size:size]}), free[size:]
					slots[i][entry] = int32(len(matches))
				}
				match := slots[i][entry] - 1
				inParts = append(inParts, posting{match, int32(doc) - group.first[entry], float32(frequency), float32(s.lengths[doc])})
				if len(inWholes) == 0 || inWholes[len(inWholes)-1].match != match {
					inWholes = append(inWholes, posting{match: match, length: float32(group.lengths[entry])})
				}
				inWholes[len(inWholes)-1].frequency += float32(frequency)
			})
			if err != nil {
				return nil, nil, err
			}
		}
		worth = append(worth, term.Weight*rarity(float64(len(inParts)), documents))
		for _, p := range inParts {
			part := &matches[p.match].Parts[p.part]
			part.Score += worth[bit] * presence(float64(p.frequency), float64(p.length)*documents/length)
			part.Terms |= 1 << bit
		}
		wholeWorth := term.Weight * rarity(float64(len(inWholes)), entries)
		for _, p := range inWholes {
			matches[p.match].Whole += wholeWorth * presence(float64(p.frequency), float64(p.length)*entries/length)
		}
	}
	return matches, worth, nil
}
