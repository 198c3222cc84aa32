package resources

import (
	"fmt"
	"testing"

	"github.com/quiver/quiver/internal/quivertest"
)

func TestNoPartOfARequestIsLostUnsaid(t *testing.T) {
	const frame = `openapi: 3.0.3
x-paged: &paged {operationId: other, parameters: [{name: page, in: query, schema: {type: integer}}]}
x-size: {type: string, enum: [small, large]}
paths: {/pets: {post: %s}}`
	const body = `{requestBody: {content: {application/json: {schema: %s}}}}`
	for operation, wants := range map[string][]string{
		`{<<: *paged, operationId: own}`:   {"own", "!other", `"page":{"type":"integer"}`},
		`{<<: [*paged]}`:                   {"other", `"page"`},
		`{requestBody: {$ref: "pet.yml"}}`: {"outside the spec"},
		fmt.Sprintf(body, `{properties: {size: {allOf: [{$ref: "#/x-size"}]}}}`):                   {`"enum":["small","large"]`},
		fmt.Sprintf(body, `{properties: {name: {}}, oneOf: [{properties: {bark: {}}}]}`):           {`"name"`, `"bark"`},
		fmt.Sprintf(body, `{allOf: [{properties: {name: {}}}, {oneOf: [{properties: {b: {}}}]}]}`): {`"name"`, `"b"`},
	} {
		spec, err := ReadSpec(fmt.Appendf(nil, frame, operation))
		if err != nil {
			t.Fatal(err)
		}
		e := spec.Endpoints()[0]
		request, err := e.Request(32 << 10)
		quivertest.Contains(t, fmt.Sprint(e.ID, string(request.Parameters), err), wants...)
	}
}

func TestAPathInAnotherFileIsNamed(t *testing.T) {
	spec, err := ReadSpec([]byte("openapi: 3.0.3\npaths: {/pets: {$ref: pets.yml}}"))
	if err != nil || len(spec.Endpoints()) != 1 {
		t.Fatalf("the path is lost: %v", err)
	}
	_, err = spec.Endpoints()[0].Request(32 << 10)
	quivertest.Contains(t, fmt.Sprint(err), "outside the spec")
}
