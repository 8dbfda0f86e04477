import { context, metrics, trace } from '@opentelemetry/api'
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
import { onTestFinished } from 'vitest'

class Reader extends MetricReader {
  protected async onForceFlush(): Promise<void> {}
  protected async onShutdown(): Promise<void> {}
}

/** Registers OpenTelemetry's own SDK for one test, with all that it records kept in memory. */
export function telemetry() {
  const [exporter, reader] = [new InMemorySpanExporter(), new Reader()]
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }))
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }))
  onTestFinished(() => {
    for (const api of [context, trace, metrics]) api.disable()
  })
  const spans = () => exporter.getFinishedSpans()
  const pathOf = (span): string => {
    const parent = spans().find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId)
    return parent ? `${pathOf(parent)} > ${span.name}` : span.name
  }
  return {
    spans,
    named: (name: string) => spans().filter((span) => span.name === name),
    /** Each finished span, behind those that it lies in. */
    paths: () => [...new Set(spans().map(pathOf))],
    async points(name: string) {
      const { resourceMetrics } = await reader.collect()
      const all = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics)
      return all.find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? []
    },
  }
}
