import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

api.addEventListener("execution_success", () => {
  if (app.graph.nodes[0]?.widgets[0].value === "script") throw new Error("too late");
});
