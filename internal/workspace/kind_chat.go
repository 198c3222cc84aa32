package workspace

import "reflect"

type chat struct {
	Agent string `json:"agent" ref:"agent" filter:"agent" fixed:"true"`
	Title string `json:"title,omitempty" max:"200"`
}

func chatKind() *kind {
	return &kind{
		name: "chat", prefix: "cht", writer: Editor, body: reflect.TypeFor[chat](), unbounded: true, private: true, newestFirst: true,
		about: "a chat with an agent, which only its member and admins can see.",
	}
}
