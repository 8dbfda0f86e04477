export { langChain } from './codec.js'
export { foldbackMiddleware, type MiddlewareOptions } from './middleware.js'
