import { describe, it } from 'vitest'
import { describeCatalogue } from '../conformance/catalogue.js'
import { describeLog } from '../conformance/log.js'
import { MemoryEventLog } from './memory-log.js'

describeLog('the log in memory', { describe, it, log: () => new MemoryEventLog() })
describeCatalogue('its catalogue', { describe, it, log: () => new MemoryEventLog() })
