import { gone } from "./hooks.js";
