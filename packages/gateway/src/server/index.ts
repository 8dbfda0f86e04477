export { withToken } from './access.js'
export { PAGES_PATH } from './operator.js'
export { type GatewayServer, type ServerOptions, serveGateway } from './server.js'
export { type Route, routeTo, routeToMaker } from './upstreams.js'
