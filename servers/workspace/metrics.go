package workspace

import (
	"net/http"
	"time"

	// Prometheus's own client needs a json-iterator that stops the linker from dropping unused methods: 11 MB more.
	"github.com/VictoriaMetrics/metrics"
	"golang.org/x/time/rate"
)

// Metrics count an endpoint's work. No label names a workspace, a member or anything that a caller wrote.
type Metrics struct {
	set     *metrics.Set
	streams *metrics.Gauge
	buckets []float64
	// logged keeps a flood of refusals out of the log. The counter has them all.
	logged rate.Sometimes
}

// NewMetrics returns metrics at zero.
func NewMetrics() *Metrics {
	metrics.ExposeMetadata(true)
	set := metrics.NewSet()
	return &Metrics{
		set: set, streams: set.NewGauge("quiver_open_streams", nil), buckets: metrics.ExponentialBuckets(0.00025, 4, 10),
		logged: rate.Sometimes{First: 10, Interval: time.Second},
	}
}

// Observe counts one operation.
func (m *Metrics) Observe(tool, outcome string, took time.Duration) {
	m.set.GetOrCreateCounter(`quiver_calls_total{outcome="` + outcome + `",tool="` + tool + `"}`).Inc()
	m.set.GetOrCreatePrometheusHistogramExt(`quiver_call_seconds{tool="`+tool+`"}`, m.buckets).Update(took.Seconds())
}

func (m *Metrics) refused(reason string) {
	m.set.GetOrCreateCounter(`quiver_refusals_total{reason="` + reason + `"}`).Inc()
}

func (m *Metrics) serve(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	m.set.WritePrometheus(w)
	metrics.WriteProcessMetrics(w)
}
