/* The running containers, for HTTP service discovery. */
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"
#include "serve/pages.h"

#define HOST_MAX 260

struct listing {
    struct buffer *out;
    const char *host;
};

static int put_target(json_object *item, void *context, UNUSED struct error *error)
{
    const struct listing *listing = context;
    struct buffer *out = listing->out;
    json_object *run = json_member(item, "run", json_type_object);
    if (!run)
        return 0;

    json_open_object(out, NULL);
    json_open_array(out, "targets");
    json_put_string(out, NULL, listing->host);
    json_close_array(out);
    json_open_object(out, "labels");
    json_put_string(out, "__param_container", run_text(run, "id"));
    json_put_string(out, "service_name", run_text(run, "name"));
    json_put_string(out, "container_id", run_text(run, "id"));
    json_put_string(out, "container_name", run_text(run, "name"));
    json_put_string(out, "image", run_text(run, "image"));
    json_put_string(out, "uid", json_object_get_string(json_member(run, "uid", json_type_int)) ?: "");
    /* As in the metrics, only root's pods are believed. */
    if (*run_pod_text(run, "name") && json_object_get_int64(json_member(run, "uid", json_type_int)) == 0) {
        json_put_string(out, "namespace", run_pod_text(run, "namespace"));
        json_put_string(out, "pod", run_pod_text(run, "name"));
        json_put_string(out, "container",
                        *run_pod_text(run, "container") ? run_pod_text(run, "container")
                                                        : run_text(run, "name"));
    }
    json_close_object(out);
    json_close_object(out);
    return 0;
}

unsigned page_targets(struct exchange *exchange)
{
    /* Only the client knows by which name it reaches this server. */
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST) ?: "";
    if (!*host || strlen(host) > HOST_MAX || host[strspn(host, URL_UNRESERVED ":[]")])
        return exchange_fail(
            exchange, MHD_HTTP_BAD_REQUEST,
            "the Host header must hold a host and a port, which become the targets' address");

    AUTO_BUFFER struct buffer request = { 0 };
    struct listing listing = { &exchange->body, host };
    struct error error;

    protocol_open_request(&request, "list");
    json_open_array(listing.out, NULL);
    if (exchange_ask(exchange, &request, 0, put_target, &listing, &error) < 0)
        return exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.text);
    buffer_add_text(listing.out, "]\n");
    return MHD_HTTP_OK;
}
