package guard

// valueKeywords are PostgreSQL's functions that are called without parentheses, or with a keyword before them.
var valueKeywords = set(`user session_user system_user current_user current_role current_catalog current_schema
	current_date current_time current_timestamp localtime localtimestamp collation`)

// selectsFromFunction reports whether any FROM may have a function among its items. It errs towards true.
func (t tokens) selectsFromFunction() bool {
	// inFrom has an entry for each open parenthesis.
	inFrom := []bool{false}
	for i := range t {
		level := len(inFrom) - 1
		startsItem := inFrom[level] && t.is(i-1, "from", "join", "lateral", ",", "(")
		switch {
		case t.is(i, "("):
			inFrom = append(inFrom, startsItem)
		case t.is(i, ")"):
			inFrom = inFrom[:max(level, 1)]
		case t.is(i, "from"):
			inFrom[level] = true
		case t.is(i, "select", "where", "group", "having", "order") && !t.is(i-1, ".", "as", "within"):
			inFrom[level] = false
		case startsItem && !t.is(i, "lateral", "values"):
			end := i + 1
			for t.is(end, ".") {
				end += 2
			}
			if t.is(end, "(") || t[i].in(valueKeywords) {
				return true
			}
		case startsItem && t.is(i+1, "."):
			return true
		}
	}
	return false
}
