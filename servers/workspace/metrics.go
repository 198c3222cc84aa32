package workspace

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"
)

// Metrics count an endpoint's work. No label names a workspace, a member or anything that a caller wrote.
type Metrics struct {
	registry *prometheus.Registry
	calls    *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	refusals *prometheus.CounterVec
	streams  prometheus.Gauge
	// logged keeps a flood of refusals out of the log. The counter has them all.
	logged rate.Sometimes
}

// NewMetrics returns metrics at zero.
func NewMetrics() *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		calls:    prometheus.NewCounterVec(prometheus.CounterOpts{Name: "quiver_calls_total", Help: "Operations, by tool and outcome."}, []string{"tool", "outcome"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "quiver_call_seconds", Help: "How long operations take.", Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
		}, []string{"tool"}),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "quiver_refusals_total", Help: "Requests that reached no operation, by reason."}, []string{"reason"}),
		streams:  prometheus.NewGauge(prometheus.GaugeOpts{Name: "quiver_open_streams", Help: "Event streams that are open."}),
		logged:   rate.Sometimes{First: 10, Interval: time.Second},
	}
	m.registry.MustRegister(m.calls, m.seconds, m.refusals, m.streams, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Observe counts one operation.
func (m *Metrics) Observe(tool, outcome string, took time.Duration) {
	m.calls.WithLabelValues(tool, outcome).Inc()
	m.seconds.WithLabelValues(tool).Observe(took.Seconds())
}

func (m *Metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
