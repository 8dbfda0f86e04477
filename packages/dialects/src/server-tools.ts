/** The parts of a reply that show a tool which the provider ran itself, as Anthropic, OpenAI and the frameworks name them. */
const RUN_BY_PROVIDER =
  /^server_tool_|^mcp_(?:tool_use|call)$|_tool_result$|^tool-result$|^(?:web_search|file_search|code_interpreter|image_generation|x_search)_call$/

/** The keys under which a search's result names a deferred tool that it loads. */
export const TOOL_REFERENCE_KEYS = /^tool_?name$/i

/** The provider samples the model again after such a part, and reports the input of all those calls as one sum. */
export function isRunByProvider(part: unknown): boolean {
  const { type, providerExecuted, execution } = Object(part)
  return providerExecuted === true || execution === 'server' || RUN_BY_PROVIDER.test(String(type))
}

/** Whether a tool's declaration says that the model sees it only once a search has found it. */
export function isDeferredTool(declaration: unknown): boolean {
  const { defer_loading, providerOptions } = Object(declaration)
  const byFramework = Object.values(Object(providerOptions)).some((options) => Object(options).deferLoading === true)
  return defer_loading === true || byFramework
}
