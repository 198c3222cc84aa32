package turns

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"

	"github.com/quiver/quiver/internal/display"
	"github.com/quiver/quiver/internal/fault"
	"github.com/quiver/quiver/internal/rpc"
)

const (
	// The client retries a 429, a 5xx or a failed connection, and heeds Retry-After.
	retries      = 3
	replyTimeout = 10 * time.Minute
	maxReply     = 1 << 20
	// A stream wraps each token in some 250 bytes.
	maxResponse = 64 << 20
)

// Model is one model at an OpenAI-compatible endpoint.
type Model struct {
	name    string
	options []option.RequestOption
	mask    *strings.Replacer
}

// NewModel takes an empty key for an endpoint that needs none.
func NewModel(client *http.Client, baseURL, name, key string) *Model {
	// The services are used without openai.Client, which would add this machine's $OPENAI_API_KEY.
	options := []option.RequestOption{option.WithHTTPClient(client), option.WithBaseURL(baseURL), option.WithMaxRetries(retries), option.WithMiddleware(bounded)}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	return &Model{name, options, display.Masker(key)}
}

// bounded is needed because the client reads a list, a refusal or one event whole.
func bounded(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	response, err := next(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponse)
	}
	return response, err
}

// List returns the ids of the endpoint's models.
func (m *Model) List(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	service := openai.NewModelService(m.options...)
	page, err := service.List(ctx)
	if err != nil {
		return nil, m.failure(err)
	}
	ids := []string{}
	for _, model := range page.Data {
		ids = append(ids, m.mask.Replace(model.ID))
	}
	slices.Sort(ids)
	return ids, nil
}

func (m *Model) failure(err error) error {
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		return fault.New(fault.Unavailable, "the model's server answered %d: %.500s", refusal.StatusCode, m.mask.Replace(cmp.Or(refusal.Message, refusal.RawJSON(), http.StatusText(refusal.StatusCode))))
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	} else if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.New(fault.Unavailable, "the model's server sent more than the limit of %d MiB", maxResponse>>20)
	}
	return fault.New(fault.Unavailable, "the model's server failed: %.500s", m.mask.Replace(err.Error()))
}

func (m *Model) request(t *Turn, withoutCalls bool) openai.ChatCompletionNewParams {
	request := openai.ChatCompletionNewParams{Model: m.name, StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)}}
	if t.System != "" {
		request.Messages = append(request.Messages, openai.SystemMessage(t.System))
	}
	for _, message := range t.Messages {
		request.Messages = append(request.Messages, wireMessage(message))
	}
	for _, tool := range t.Tools {
		// A schema goes as its own bytes: a map would reorder it and round its numbers.
		function := rpc.Object{{Key: "name", Value: rpc.String(tool.Name)}, {Key: "description", Value: rpc.String(tool.Description)}}
		function = function.With("parameters", json.RawMessage(cmp.Or(string(tool.Parameters), `{"type":"object","properties":{}}`)))
		request.Tools = append(request.Tools, openai.ChatCompletionFunctionTool(param.Override[shared.FunctionDefinitionParam](function.JSON())))
	}
	if withoutCalls && t.Tools != nil {
		request.ToolChoice.OfAuto = openai.String("none")
	}
	return request
}

func wireMessage(message Message) openai.ChatCompletionMessageParamUnion {
	switch message.Role {
	case User:
		return openai.UserMessage(message.Content)
	case ToolRole:
		return openai.ToolMessage(message.Content, message.CallID)
	}
	reply := &openai.ChatCompletionAssistantMessageParam{}
	if message.Content != "" || message.Calls == nil {
		reply.Content.OfString = openai.String(message.Content)
	}
	for _, call := range message.Calls {
		// Many servers parse the calls of a transcript, and one bad call would end the chat for good.
		if _, err := argumentsOf(call); err != nil || strings.TrimSpace(call.Arguments) == "" {
			call.Arguments = "{}"
		}
		reply.ToolCalls = append(reply.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
			ID: call.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: cmp.Or(call.Name, "unnamed"), Arguments: call.Arguments},
		}})
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: reply}
}

// reply puts a stream's pieces together.
type reply struct {
	text     strings.Builder
	told     int
	calls    []*draft
	size     int
	finished string
}

type draft struct {
	index     int64
	id, name  string
	arguments strings.Builder
}

func (r *reply) add(choice openai.ChatCompletionChunkChoice) {
	r.text.WriteString(choice.Delta.Content + choice.Delta.Refusal)
	r.size, r.finished = r.size+len(choice.Delta.Content)+len(choice.Delta.Refusal), cmp.Or(choice.FinishReason, r.finished)
	for _, piece := range choice.Delta.ToolCalls {
		var call *draft
		for _, known := range r.calls {
			// Some servers give every call the index 0, and tell them apart by id.
			if known.index == piece.Index && (piece.ID == "" || piece.ID == known.id) {
				call = known
			}
		}
		if call == nil {
			// A call counts for so much that a reply holds at most 256.
			call, r.size = &draft{index: piece.Index, id: piece.ID}, r.size+maxReply/256+len(piece.ID)
			r.calls = append(r.calls, call)
		}
		if call.name == "" {
			call.name, r.size = piece.Function.Name, r.size+len(piece.Function.Name)
		}
		call.arguments.WriteString(piece.Function.Arguments)
		r.size += len(piece.Function.Arguments)
	}
}

// untold returns the new text up to its last whole word, since a key could be split between pieces.
func (r *reply) untold() string {
	text := r.text.String()[r.told:]
	last := strings.LastIndexFunc(text, func(c rune) bool { return unicode.IsSpace(c) || c >= utf8.RuneSelf })
	if last < 0 {
		return ""
	}
	_, width := utf8.DecodeRuneInString(text[last:])
	r.told += last + width
	return text[:last+width]
}

func (m *Model) complete(outer context.Context, t *Turn, withoutCalls bool) (message Message, usage Usage, err error) {
	ctx, cancel := context.WithTimeout(outer, replyTimeout)
	defer cancel()
	service := openai.NewChatCompletionService(m.options...)
	stream := service.NewStreaming(ctx, m.request(t, withoutCalls))
	defer stream.Close()
	var r reply
	tell := func(text string) {
		if text != "" {
			t.Progress(m.mask.Replace(text))
		}
	}
	for r.size <= maxReply && stream.Next() {
		chunk := stream.Current()
		if chunk.Usage.PromptTokens+chunk.Usage.CompletionTokens > 0 {
			usage = Usage{chunk.Usage.PromptTokens, chunk.Usage.CompletionTokens}
		}
		if len(chunk.Choices) > 0 {
			r.add(chunk.Choices[0])
			tell(r.untold())
		}
	}
	switch {
	case outer.Err() != nil:
		return message, usage, outer.Err()
	case stream.Err() != nil:
		return message, usage, m.failure(stream.Err())
	case r.size > maxReply:
		return message, usage, fault.New(fault.Unavailable, "the model's reply is past the limit of %d MiB", maxReply>>20)
	case r.finished == "":
		return message, usage, fault.New(fault.Unavailable, "the model's stream ended before its reply did")
	}
	tell(r.text.String()[r.told:])
	message = Message{Role: Assistant, Content: m.mask.Replace(r.text.String())}
	if r.finished == "length" || r.finished == "content_filter" {
		message.Content += "\n[The model was stopped: " + r.finished + ".]"
		return message, usage, nil
	}
	for _, call := range r.calls {
		message.Calls = append(message.Calls, Call{cmp.Or(call.id, "call_"+rand.Text()), call.name, m.mask.Replace(call.arguments.String())})
	}
	return message, usage, nil
}
