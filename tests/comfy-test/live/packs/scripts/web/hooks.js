import { app } from "../../scripts/app.js";

app.registerExtension({
  name: "scripts.hooks",
  setup() {
    try {
      JSON.parse("{");
    } catch (handled) {
      console.error(handled);
    }
    setTimeout(() => undefined.later);
  },
  loadedGraphNode(node) {
    if (node.type === "EmptyImage") node.nothing.here = 1;
  },
});
