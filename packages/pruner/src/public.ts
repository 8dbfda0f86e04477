export { ToolResultPruner } from './tool-result-pruner.js'
