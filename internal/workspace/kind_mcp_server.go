package workspace

import "reflect"

type mcpServer struct {
	Name        string `json:"name" max:"30"`
	URL         string `json:"url" max:"2000"`
	Description string `json:"description,omitempty" max:"1024"`
}

// An API key can look at these two kinds, and never change them.

func mcpServerKind() *kind {
	return &kind{
		name: "mcp_server", prefix: "mcp", writer: Admin, body: reflect.TypeFor[mcpServer](), verbs: []string{"get", "list"},
		about: "a remote MCP server whose tools agents may use. Only a person can add one.",
	}
}

type approval struct {
	Chat      string `json:"chat" ref:"chat" filter:"chat"`
	Server    string `json:"server"`
	Host      string `json:"host"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments" bulk:"true"`
	State     string `json:"state"`
}

func approvalKind() *kind {
	return &kind{
		name: "approval", prefix: "apr", body: reflect.TypeFor[approval](), verbs: []string{"get", "list"}, unbounded: true, private: true, newestFirst: true,
		about: "a tool call of an agent that needs a person's yes.",
	}
}
