package markdown

// A passage ends at the first heading past the least size, the first blank
// line past the usual size, or the first line end past the most.
const (
	leastPassage = 300
	usualPassage = 1000
	mostPassage  = 2500
)

// Passage is a few paragraphs that can be read alone.
type Passage struct {
	// Start and End are offsets in the text.
	Start, End int
	// Heading is the nearest one above.
	Heading string
}

// Passages divides all of text. There is at least one.
func Passages(text string) []Passage {
	passages := []Passage{{}}
	offset, heading, afterBlank := 0, "", false
	for line := range Lines(text) {
		size := offset - passages[len(passages)-1].Start
		if line.Level > 0 {
			heading = line.Title()
		}
		if line.Level > 0 && size > leastPassage || afterBlank && size > usualPassage || size > mostPassage {
			passages[len(passages)-1].End = offset
			passages = append(passages, Passage{Start: offset, Heading: heading})
		} else if passages[len(passages)-1].Heading == "" {
			passages[len(passages)-1].Heading = heading
		}
		offset, afterBlank = offset+len(line.Text)+1, line.Text == "" && !line.Fenced
	}
	passages[len(passages)-1].End = len(text)
	return passages
}
