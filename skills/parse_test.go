package skills

import "testing"

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	for fields, want := range map[string][2]string{
		"description: Use when: you ship":                           {"Use when: you ship", ""},
		"description: Ships.\nargument-hint: [env] [tag]":           {"Ships.", ""},
		"description: >\n  Ships\n  it.\nmetadata:\n  tags: 1.0":    {"Ships it.", "1.0"},
		"description: Ships.\nmetadata:\n  tags:\n    - a\n    - b": {"Ships.", "[a, b]"},
		"description:\u00A0Ships.\rlicense: MIT":                    {"Ships.", ""},
		"description: Ships.\nmetadata: none":                       {"Ships.", ""},
	} {
		s, ok := Parse("---\nname: deploy\n" + fields + "\n---\nShip it.")
		if !ok || s.Name != "deploy" || s.Instructions != "Ship it." || [2]string{s.Description, s.Metadata["tags"]} != want {
			t.Errorf("%q gives %+v", fields, s)
		}
	}
	if s, ok := Parse("---\nA heading between rules\n---\nText"); ok {
		t.Errorf("read %+v", s)
	}
}

func TestAVerbAloneFitsNoSkill(t *testing.T) {
	if found, err := Recommend("delete a kubernetes pod", Builtins()); err != nil || len(found) > 0 {
		t.Errorf("got %d skills, %v", len(found), err)
	}
}
