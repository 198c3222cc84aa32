//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/quiver/quiver/internal/quivertest/apphost"
)

// officialBridge is apphost's connect on the official AppBridge, which checks every message against its schemas.
const officialBridge = `
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

export async function connect(view, { capabilities, context, callTool, resize }) {
  const bridge = new AppBridge(null, { name: "official", version: "1" }, capabilities, { hostContext: context });
  bridge.onerror = (error) => console.error(String(error));
  bridge.oncalltool = callTool;
  bridge.onsizechange = resize;
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new PostMessageTransport(view, view));
  await initialized;
  return {
    async deliver(input, result) {
      await bridge.sendToolInput({ arguments: input });
      await bridge.sendToolResult(result);
    },
    change: (changed) => bridge.setHostContext({ ...context, ...changed }),
    async close() {
      await bridge.teardownResource({});
      await bridge.close();
    },
  };
}`

func TestTheAppsWorkInTheOfficialHostBridge(t *testing.T) {
	p := newPerson(t)
	p.write("bridge.js", officialBridge)
	if err := os.Symlink(modules, filepath.Join(p.Home, "node_modules")); err != nil {
		t.Fatal(err)
	}
	bundled := filepath.Join(p.Dir, "bundle.js")
	said := expect(t, p.program(".bin/rolldown", filepath.Join(p.Home, "bridge.js"), "--platform", "browser", "--file", bundled))
	bridge, err := os.ReadFile(bundled)
	if err != nil {
		t.Fatal(err, said)
	}
	open := func(t *testing.T, args ...string) *apphost.Host {
		return apphost.Open(t, p.Connect(args...), string(bridge))
	}

	t.Run("query", func(t *testing.T) {
		p.write("empty.db", "")
		if _, stderr, err := p.Try(filepath.Join(p.Home, "empty.db"), "db", "add"); err != nil {
			t.Fatal(err, stderr)
		}
		h := open(t, "database-mcp", "--profile-id", "1")
		h.Show("query", `{"sql":"VALUES ('many', 9007199254740993), ('none', NULL), ('few', 3)"}`)
		h.App.Click("th button|column2")
		h.App.WaitText("td", "few")
		h.App.Click("button|Chart")
		h.App.WaitText(".bars", "9007199254740993")
		h.Eval(`app.change({theme: "dark"})`)
		h.App.Wait(`getComputedStyle(document.documentElement).colorScheme == "dark"`)
		h.Show("query", `{"sql":"SELECT nothing_here"}`)
		h.App.WaitText("[role=alert]", "no such column")
	})
	t.Run("explore", func(t *testing.T) {
		p.write("code/main.py", "def leaf(): pass\ndef branch(): leaf()\ndef trunk(): branch()\n")
		h := open(t, "graph-mcp", "--project", filepath.Join(p.Home, "code"))
		h.Show("explore", `{"action":"callers","symbol":"leaf"}`)
		h.App.Click(".node|branch")
		h.App.WaitText(".in", "trunk")
		h.App.WaitText(".out", "leaf")
		h.Eval(`window.refusal = "not now"`)
		h.App.Click(".node|trunk")
		h.App.WaitText("[role=alert]", "not now")
	})
	t.Run("get_usage", func(t *testing.T) {
		p.Run("call", "workspace", "list_agents")
		h := open(t, "workspace-mcp")
		h.Show("get_usage", `{}`)
		h.App.Text(".plot")
		h.App.Fill("select", "tool")
		h.App.WaitText(".bars", "list_agents")
	})
}
