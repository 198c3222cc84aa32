// The page's side of MCP Apps: JSON-RPC with the host, over postMessage.

const host = {
  // canCall says whether the host passes calls on to the server.
  canCall: false,
  awaited: new Map(),
  lastID: 0,

  send: (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*"),

  request(method, params) {
    const id = ++this.lastID;
    this.send({ id, method, params });
    return new Promise((resolve, reject) => this.awaited.set(id, { resolve, reject }));
  },

  // call returns the text of a tool's result, and throws that of an error.
  async call(name, input) {
    const result = await this.request("tools/call", { name, arguments: input });
    if (result.isError) throw new Error(textOf(result));
    return textOf(result);
  },

  // start calls show(text, input) for each result, and showError likewise for one that failed.
  async start(name, show, showError = (text) => fill(main, failure(text))) {
    let input = {};
    const notifications = {
      "ui/notifications/host-context-changed": adopt,
      "ui/notifications/tool-input": (params) => (input = params.arguments ?? {}),
      "ui/notifications/tool-cancelled": (params) => fill(main, blank(`The call was cancelled${params.reason ? ": " + params.reason : "."}`)),
      "ui/notifications/tool-result"(result) {
        try {
          (result.isError ? showError : show)(textOf(result), input);
        } catch (error) {
          if (!(error instanceof SyntaxError)) throw error;
          // A host may shorten a long result, which is then no longer JSON.
          fill(main, el("p.note", {}, "This result is not in the form that the page reads, so here is its text."), el("pre.scroll.code", { tabindex: 0 }, textOf(result)));
        }
      },
    };
    addEventListener("message", ({ source, data }) => {
      if (source !== parent || data?.jsonrpc !== "2.0") return;
      if (data.method === undefined) this.settle(data);
      else if (data.id === undefined) notifications[data.method]?.(data.params ?? {});
      else if (["ping", "ui/resource-teardown"].includes(data.method)) this.send({ id: data.id, result: {} });
      else this.send({ id: data.id, error: { code: -32601, message: "no such method" } });
    });

    fill(main, blank("Waiting for the result…"));
    const hello = await this.request("ui/initialize", {
      protocolVersion: "2026-01-26", appInfo: { name, version: "1" }, appCapabilities: { availableDisplayModes: ["inline"] },
    });
    this.canCall = Boolean(hello.hostCapabilities?.serverTools);
    adopt(hello.hostContext ?? {});
    this.send({ method: "ui/notifications/initialized", params: {} });
    // The page takes whatever width it is given.
    new ResizeObserver(() => {
      this.send({ method: "ui/notifications/size-changed", params: { height: Math.ceil(main.getBoundingClientRect().height) } });
    }).observe(main);
  },

  settle({ id, result, error }) {
    const caller = this.awaited.get(id);
    this.awaited.delete(id);
    if (error) caller?.reject(new Error(error.message));
    else caller?.resolve(result);
  },
};

function textOf(result) {
  return (result.content ?? []).filter((part) => part.type === "text").map((part) => part.text).join("\n");
}

// adopt takes the host's look and size. A later context holds only what has changed.
function adopt({ theme, styles, containerDimensions: size }) {
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  for (const [name, value] of Object.entries(styles?.variables ?? {})) {
    if (name.startsWith("--")) style.setProperty(name, value ?? "");
  }
  if (size) style.setProperty("--room", size.height ? `${size.height}px` : size.maxHeight ? `min(${size.maxHeight}px, 640px)` : "");
}
