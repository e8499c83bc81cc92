// Runs in the page before ComfyUI's frontend does, and is called with {withoutPack}.
(options) => {
  // Given to the page only: an attached server's saved settings stay as they are.
  const SETTINGS = {
    "Comfy.TutorialCompleted": true,
    "Comfy.Minimap.Visible": false,
    "Comfy.Graph.CanvasInfo": false,
    "Comfy.Notification.ShowVersionUpdates": false,
    "Comfy.Workflow.ShowMissingNodesWarning": false,
    "Comfy.Workflow.ShowMissingModelsWarning": false,
    "Comfy.Toast.DisableReconnectingToast": true,
  };
  const errors = [];
  const lines = [];
  let relaying = false;
  let onQueue = null;
  let socket;
  let modules = [];

  // A page that loads again must not bring back the last workflow.
  localStorage.clear();
  sessionStorage.clear();

  const realFetch = window.fetch;
  window.fetch = async (resource, init) => {
    const path = new URL(resource.url ?? resource, location.href).pathname;
    const reading = (init?.method ?? "GET") === "GET";
    if (/\/api\/settings(\/|$)/.test(path) && !reading) return Response.json({});
    if (onQueue && path.endsWith("/api/prompt") && !reading) {
      onQueue(JSON.parse(init.body));
      return Response.json({ node_errors: {} });
    }
    if (path.endsWith("/api/settings")) return Response.json(SETTINGS);
    // The library of blueprints is megabytes to parse, and a workflow carries its own subgraphs.
    if (path.endsWith("/api/global_subgraphs")) return Response.json({});
    const response = await realFetch(resource, init);
    if (!path.endsWith("/api/extensions")) return response;
    watchRegistrations();
    const isLeftOut = (url) =>
      options.withoutPack.some((name) => decodeURIComponent(url).startsWith(`/extensions/${name}/`));
    modules = (await response.json()).filter((url) => !isLeftOut(url));
    return Response.json(modules);
  };

  // While a prompt's messages are relayed, the page's own copy of a broadcast would be a second one.
  window.WebSocket = class extends WebSocket {
    constructor(url, ...rest) {
      super(url, ...rest);
      if (!/\/ws(\?|$)/.test(url)) return;
      socket = this;
      this.addEventListener("message", (event) => {
        if (relaying && event.isTrusted && !/^{"type": "status"/.test(event.data)) {
          event.stopImmediatePropagation();
        }
      });
    }
  };
  window.alert = (message) => lines.push(`[alert] ${message}`);
  window.confirm = () => true;
  window.prompt = () => null;

  Error.stackTraceLimit = 50;
  const record = (error, place = "") =>
    errors.push({ message: String(error), stack: `${error?.stack ?? ""}\n${place}` });
  addEventListener("error", (event) => record(event.error ?? event.message, `${event.filename}:${event.lineno}`));
  addEventListener("unhandledrejection", (event) => record(event.reason));

  const words = (value) => (value?.error ?? value)?.stack ?? (typeof value === "object" ? "…" : String(value));
  for (const level of ["warn", "error"]) {
    const real = console[level];
    console[level] = (...values) => {
      if (lines.length < 1000) lines.push(`[${level}] ${values.map(words).join(" ")}`);
      if (level === "error") recordLogged(values, new Error().stack.split("\n")[2] ?? "");
      real(...values);
    };
  }

  // The frontend catches what extensions throw, and logs it.
  const recordLogged = ([first, second, third], caller) => {
    if (caller.includes("/extensions/")) return;
    const error = [first, second, second?.error].find((value) => value instanceof Error);
    if (error) record(error);
    else if (second?.error) record(second.error, homes.get(third?.extension?.name));
  };

  // Some frontends swallow a module's failure. Importing it again runs nothing, and throws the same.
  const checkModule = async (url) => {
    try {
      await import(url);
    } catch (error) {
      record(error, url);
      if (!(error instanceof SyntaxError)) return;
      // Only a script element tells where a syntax error is.
      const script = Object.assign(document.createElement("script"), { type: "module", src: url });
      await new Promise((resolve) => document.head.append(Object.assign(script, { onload: resolve, onerror: resolve })));
    }
  };

  // What is thrown need not have a stack. Then the place where its extension was registered serves.
  const homes = new Map();
  const watchRegistrations = () => {
    const app = window.comfyAPI?.app?.app;
    const register = app?.registerExtension;
    if (!register) return;
    app.registerExtension = function (extension) {
      homes.set(extension?.name, new Error().stack);
      return register.call(this, extension);
    };
  };

  const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

  // Previews are loaded into images that are in no document.
  const loading = new Set();
  const source = Object.getOwnPropertyDescriptor(HTMLImageElement.prototype, "src");
  Object.defineProperty(HTMLImageElement.prototype, "src", {
    ...source,
    set(url) {
      source.set.call(this, url);
      if (!String(url).includes("/view?")) return;
      const done = this.decode().catch(() => {});
      loading.add(done);
      done.then(() => loading.delete(done));
    },
  });

  const graph = () => app.rootGraph ?? app.graph;

  const fit = () => {
    const boxes = [...graph().nodes, ...graph().groups].map(({ pos, size }) => [pos[0], pos[1] - 30, pos[0] + size[0], pos[1] + size[1]]);
    if (!boxes.length) return;
    const [left, top] = [0, 1].map((side) => Math.min(...boxes.map((box) => box[side])));
    const [right, bottom] = [2, 3].map((side) => Math.max(...boxes.map((box) => box[side])));
    const { width, height } = app.canvas.canvas.getBoundingClientRect();
    const scale = Math.min((width * 0.84) / (right - left), (height * 0.78) / (bottom - top), 1.6);
    app.canvas.ds.scale = scale;
    app.canvas.ds.offset = [width / scale / 2 - (left + right) / 2, height / scale / 2 - (top + bottom) / 2];
  };

  const describe = () =>
    [graph(), ...(graph().subgraphs?.values() ?? [])].flatMap((owner) =>
      owner.nodes.map((node, index) => ({
        subgraph: owner === graph() ? null : owner.id,
        index,
        id: String(node.id),
        type: node.type ?? "",
        values: node.serialize().widgets_values ?? null,
        widgets: (node.widgets ?? []).filter((widget) => widget.serialize !== false).map((widget) => widget.name ?? ""),
      })),
    );

  // A pack that wraps the Run button may shape the prompt there. It is pressed, and nothing is sent.
  const makePrompt = async () => {
    let made;
    if ([app, app.api].some((owner) => Object.hasOwn(owner, "queuePrompt"))) {
      onQueue = (body) => (made = { output: body.prompt, workflow: body.extra_data?.extra_pnginfo?.workflow });
      try {
        await app.queuePrompt(0);
      } finally {
        onQueue = null;
      }
    }
    return made ?? app.graphToPrompt();
  };

  window.comfyTest = {
    async ready() {
      // Reading `app.graph` before this is an error in the frontend.
      const manager = () => window.app?.extensionManager;
      while (!manager()?.workflow?.activeWorkflow || manager().spinner) await pause(10);
      const custom = modules.filter((url) => !url.includes("extensions/core"));
      await Promise.all(custom.map((url) => checkModule(new URL(app.api.fileURL(url), location.href).href)));
      await pause(0);
    },

    async load(name, workflow, isApi) {
      const tabs = app.extensionManager.workflow;
      const root = graph();
      const configure = root.configure;
      let failure = null;
      root.configure = function (...values) {
        try {
          return configure.apply(this, values);
        } catch (error) {
          failure = error;
          throw error;
        }
      };
      try {
        const previous = [...tabs.openWorkflows];
        if (isApi) {
          await app.loadGraphData({ nodes: [], links: [], version: 0.4 });
          await app.loadApiJson(workflow, name);
        } else {
          // A name that is open already would bring back that tab's old outputs.
          if (tabs.activeWorkflow?.filename === name) {
            await app.loadGraphData({ nodes: [], links: [], version: 0.4 });
            for (const tab of previous) await tabs.closeWorkflow(tab);
          }
          await app.loadGraphData(workflow, true, false, name);
        }
        for (const tab of [...tabs.openWorkflows]) {
          if (tab.path !== tabs.activeWorkflow?.path) await tabs.closeWorkflow(tab);
        }
      } catch (error) {
        failure = error;
      } finally {
        root.configure = configure;
      }
      fit();
      app.canvas.setDirty(true, true);
      return failure && { message: String(failure), stack: failure.stack ?? "" };
    },

    async convert() {
      await pause(0);
      const nodes = describe();
      try {
        const { output, workflow } = await makePrompt();
        return { nodes, prompt: output, workflow };
      } catch (error) {
        return { nodes, failure: { message: String(error), stack: error?.stack ?? "" } };
      }
    },

    relay(messages, isOver) {
      relaying = !isOver;
      for (const message of messages) {
        const data = message.binary ? Uint8Array.from(atob(message.binary), (byte) => byte.charCodeAt(0)).buffer : message;
        socket?.dispatchEvent(new MessageEvent("message", { data }));
      }
    },

    // Drawing is what starts previews loading, and a preview changes its node's size.
    async settle() {
      for (let round = 0; round < 3; round++) {
        fit();
        app.canvas.draw(true, true);
        await pause(0);
        if (!loading.size) break;
        await Promise.race([Promise.all(loading), pause(10000)]);
        await pause(0);
      }
    },

    drain: () => ({ errors: errors.splice(0), lines: lines.splice(0) }),
  };
}
