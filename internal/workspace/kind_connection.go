package workspace

import (
	"reflect"

	"github.com/quiver/quiver/internal/netguard"
)

type connection struct {
	Name        string `json:"name" max:"100"`
	BaseURL     string `json:"base_url" max:"2000" desc:"Of an OpenAI-compatible API, such as https://api.example.com/v1"`
	Model       string `json:"model" max:"200"`
	Secret      string `json:"secret,omitempty" max:"300" desc:"The NAME of the stored API key"`
	Description string `json:"description,omitempty" max:"1024"`
}

func connectionKind() *kind {
	return &kind{
		name: "connection", prefix: "con", writer: Admin, body: reflect.TypeFor[connection](),
		about: "a connection: the model that agents run on.",
	}
}

func (c *connection) check(f *form) {
	destination := ""
	if u := f.address("base_url", c.BaseURL); u != nil {
		destination = netguard.Origin(u)
	}
	f.secret("secret", c.Secret, destination)
}
