import { app } from "../../scripts/app.js";

app.registerExtension({
  name: "validation.forgetful",
  loadedGraphNode(node) {
    if (node.type === "Forgetful") node.widgets[1].value = 8;
  },
  nodeCreated(node) {
    if (node.comfyClass === "SolidMask") node.widgets.reverse();
  },
});
