package catalog

import (
	"runtime"
	"slices"
	"strings"

	"github.com/quiver/quiver/internal/rpc"
	"github.com/quiver/quiver/internal/search"
)

// Source is one server's list.
type Source struct {
	Server string
	*List
}

// Tool is an item with the server that has it.
type Tool struct {
	Server string
	*Item
}

// FullName is SERVER_TOOL. A server's name has no underscore, so it reads one way only.
func FullName(server, item string) string { return server + "_" + item }

// FullName is the name that an agent calls the tool by.
func (t Tool) FullName() string { return FullName(t.Server, t.Name) }

func buildIndex(server string, tools *List) (*search.Segment, error) {
	var builder search.Builder
	for _, item := range tools.Items {
		tool := rpc.Split(item.Raw)
		var parameters strings.Builder
		for _, property := range tool.Object("inputSchema").Object("properties") {
			details := rpc.Split(property.Value)
			parameters.WriteString(property.Key + " " + details.Text("description") + " " + string(details.Get("enum")) + "\n")
		}
		builder.Add(
			search.Field{Text: server + " " + item.Name, Weight: 3},
			search.Field{Text: tool.Text("title") + "\n" + tool.Text("description"), Weight: 2},
			search.Field{Text: parameters.String(), Weight: 1},
		)
	}
	return builder.Build()
}

// Search returns the best tools for a query among those that visible allows.
func (c Cache) Search(sources []Source, query string, limit int, visible func(Tool) bool) ([]Tool, error) {
	defer runtime.KeepAlive(sources) // an index is unmapped with its list
	segments := make([]*search.Segment, len(sources))
	for i, source := range sources {
		var err error
		if segments[i], err = c.index(source.Server, source.List); err != nil {
			return nil, err
		}
	}
	hits, err := search.Score(segments, search.Query(query))
	if err != nil {
		return nil, err
	}
	toolOf := func(hit search.Hit) Tool {
		return Tool{sources[hit.Segment].Server, sources[hit.Segment].Items[hit.Doc]}
	}
	hits = slices.DeleteFunc(hits, func(hit search.Hit) bool { return !visible(toolOf(hit)) })
	var found []Tool
	for _, hit := range search.Best(hits, limit) {
		found = append(found, toolOf(hit))
	}
	return found, nil
}
