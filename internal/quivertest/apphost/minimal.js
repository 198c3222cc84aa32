// The least that a host does. It resolves once the app is ready.
export function connect(view, { capabilities, context, callTool, resize }) {
  const send = (message) => view.postMessage({ jsonrpc: "2.0", ...message }, "*");
  const notify = (name, params) => send({ method: "ui/notifications/" + name, params });
  return new Promise((ready) => {
    const methods = {
      "ui/initialize": ({ protocolVersion }) => ({ protocolVersion, hostInfo: { name: "minimal", version: "1" }, hostCapabilities: capabilities, hostContext: context }),
      "ui/notifications/initialized": () => ready({
        deliver(input, result) {
          notify("tool-input", { arguments: input });
          notify("tool-result", result);
        },
        change: (context) => notify("host-context-changed", context),
        cancel: (reason) => notify("tool-cancelled", { reason }),
        close() {},
      }),
      "ui/notifications/size-changed": resize,
      "tools/call": callTool,
    };
    addEventListener("message", async ({ source, data: { id, method, params } }) => {
      if (source !== view) return;
      try {
        const result = await methods[method](params);
        if (id) send({ id, result });
      } catch ({ message }) {
        send({ id, error: { code: -32000, message } });
      }
    });
  });
}
