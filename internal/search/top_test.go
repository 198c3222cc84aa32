package search

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestTopAgreesWithScoringEverything(t *testing.T) {
	text := rapid.StringMatching(`((common )|(common usual )|(usual )|(rare )|(odd )|(x )){0,6}`)
	rapid.Check(t, func(r *rapid.T) {
		var segments []*Segment
		for _, texts := range rapid.SliceOfN(rapid.SliceOfN(text, 0, 30), 1, 3).Draw(r, "segments") {
			segments = append(segments, build(t, texts...))
		}
		terms, limit := Query(text.Draw(r, "query")+"absent"), rapid.IntRange(1, 4).Draw(r, "limit")
		keep := func(_, doc int) bool { return doc%5 != 0 }
		all, _ := Score(segments, terms)
		want := Best(slices.DeleteFunc(all, func(hit Hit) bool { return !keep(hit.Segment, hit.Doc) }), limit)
		got, _, err := Top(segments, terms, limit, keep)
		if err != nil || !slices.EqualFunc(got, want, func(a, b Hit) bool { return math.Abs(a.Score-b.Score) < 1e-4 }) {
			r.Fatalf("got %v, %v\nwant %v", got, err, want)
		}
	})
}
