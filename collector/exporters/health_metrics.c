#include "exporters/health_metrics.h"

#include "exporters/exposition.h"

static const char *const result_names[REGISTRATION_RESULT_COUNT] = {
    [REGISTRATION_COUNTED] = "counted", [REGISTRATION_ADOPTED] = "adopted",
    [REGISTRATION_LATE] = "late",       [REGISTRATION_KNOWN] = "known",
    [REGISTRATION_IGNORED] = "ignored", [REGISTRATION_REFUSED] = "refused",
};

static void put_labelled(struct buffer *out, const struct metric *metric, const char *label,
                         const char *const *names, const uint64_t *values, size_t count)
{
    exposition_header(out, metric);
    for (size_t i = 0; i < count; i++) {
        exposition_start(out, metric);
        exposition_label(out, label, names[i]);
        exposition_value(out, metric, values[i]);
    }
}

void health_metrics_put(const struct health *health, struct buffer *out)
{
    static const struct metric build = { "ociperf_build_info", "gauge", "The collector's version.", 0 };
    static const struct metric engine = { "ociperf_engine_info", "gauge", "The engine that counts.", 0 };
    static const struct metric processor = { "ociperf_processor_info", "gauge",
                                             "The kind of processor, within which hardware events compare.",
                                             0 };
    static const struct metric containers = { "ociperf_containers", "gauge",
                                              "Runs that the collector holds, by state.", 0 };
    static const struct metric registrations = { "ociperf_registrations_total", "counter",
                                                 "Registrations, by what became of them.", 0 };
    const struct {
        struct metric metric;
        uint64_t value;
    } plain[] = {
        { { "ociperf_rejected_requests_total", "counter", "Requests that were malformed or not allowed.", 0 },
          health->rejected_requests },
        { { "ociperf_samples_total", "counter", "Samples that were read from the rings.", 0 },
          health->samples },
        { { "ociperf_skipped_records_total", "counter", "Records that were cut short or of an unknown type.",
            0 },
          health->skipped_records },
        { { "ociperf_sample_readers", "gauge", "Clients that are sampling.", 0 }, health->sample_readers },
        { { "ociperf_lost_samples_total", "counter", "Samples that were dropped.", 0 },
          health->lost_samples },
        { { "ociperf_write_failures_total", "counter", "Files that could not be written.", 0 },
          health->write_failures },
        { { "ociperf_state_write_failing", "gauge",
            "1 while the state file cannot be written, and the totals therefore stand still.", 0 },
          health->state_is_stale },
        { { "ociperf_descriptors", "gauge", "Descriptors that are open for containers.", 0 },
          health->descriptors_used },
        { { "ociperf_descriptor_budget", "gauge", "The most descriptors that may be open for containers.",
            0 },
          health->descriptor_budget },
        { { "ociperf_hardware_events_available", "gauge", "1 if this machine has hardware counters.", 0 },
          health->has_pmu },
        { { "ociperf_last_read_time_seconds", "gauge", "When the numbers in this file were read.", 9 },
          health->read_time },
        { { "ociperf_collector_start_time_seconds", "gauge", "When the collector started.", 9 },
          health->started },
        { { "ociperf_collector_cpu_seconds_total", "counter", "CPU time that the collector has used.", 9 },
          health->cpu_time },
        { { "ociperf_collector_peak_memory_bytes", "gauge", "The collector's largest resident size so far.",
            0 },
          health->peak_memory },
    };

    put_labelled(out, &build, "version", (const char *[]){ OCIPERF_VERSION }, (uint64_t[]){ 1 }, 1);
    put_labelled(out, &engine, "engine", (const char *[]){ health->has_shared_engine ? "shared" : "cgroup" },
                 (uint64_t[]){ 1 }, 1);
    put_labelled(out, &processor, "processor", (const char *[]){ health->processor.name }, (uint64_t[]){ 1 },
                 1);
    put_labelled(out, &containers, "state", run_state_names, health->runs, RUN_STATE_COUNT);
    put_labelled(out, &registrations, "result", result_names, health->registrations,
                 REGISTRATION_RESULT_COUNT);
    for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
        exposition_header(out, &plain[i].metric);
        exposition_start(out, &plain[i].metric);
        exposition_value(out, &plain[i].metric, plain[i].value);
    }
}
