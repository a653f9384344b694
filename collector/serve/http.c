#include "serve/http.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/profile/gzip.h"
#include "serve/pages.h"
#include "serve/pull.h"

#include <regex.h>

#define CONNECTIONS_BESIDE_RECORDINGS 32U

#define TYPE_TEXT "text/plain; charset=utf-8"
#define TYPE_HTML "text/html; charset=utf-8"

static const struct route {
    const char *path;
    page_handler *handle;
    const char *type;
    bool needs_profiles;
    const char *disposition;
} routes[] = {
    { "/metrics", page_metrics, "text/plain; version=0.0.4; charset=utf-8", false, NULL },
    { "/healthz", page_health, TYPE_TEXT, false, NULL },
    { "/", page_index, TYPE_HTML, true, NULL },
    { "/targets", page_targets, "application/json", true, NULL },
    { PATH_FLAME_GRAPH, page_flame_graph, TYPE_HTML, true, NULL },
    { PATH_PPROF, page_pprof, "application/octet-stream", true, "attachment; filename=\"profile.pb.gz\"" },
};

static const struct route *find_route(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
        if (text_equal(routes[i].path, path))
            return &routes[i];
    return NULL;
}

static unsigned answer(struct exchange *exchange, const char *method, const struct route *route)
{
    const struct site *site = exchange->site;

    bool is_open =
        route && (route->handle == page_health || (site->has_open_metrics && route->handle == page_metrics));
    if (site->token && !is_open &&
        !token_admits(site->token, exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION) ?: ""))
        return exchange_fail(exchange, MHD_HTTP_UNAUTHORIZED,
                             "the token is missing or wrong: send it as a bearer token, or as the password");
    if (!text_equal(method, MHD_HTTP_METHOD_GET) && !text_equal(method, MHD_HTTP_METHOD_HEAD))
        return exchange_fail(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    if (!route)
        return exchange_fail(exchange, MHD_HTTP_NOT_FOUND, "there is no such page: try /metrics%s",
                             site->has_profiles ? ", /, /targets, " PATH_FLAME_GRAPH " or " PATH_PPROF : "");
    if (route->needs_profiles && !site->has_profiles)
        return exchange_fail(exchange, MHD_HTTP_FORBIDDEN,
                             "only /metrics is served: start `ociperf serve` with --profiles for this page");
    return route->handle(exchange);
}

/* A pprof profile is gzipped as it is. */
static bool is_compressible(const struct route *route)
{
    return route && route->handle != page_pprof && route->handle != page_health;
}

/* Whether the client lists gzip, with no weight or one above 0. */
static bool accepts_gzip(const struct exchange *exchange)
{
    const char *codings = exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    regex_t pattern;
    if (!codings || regcomp(&pattern, "(^|,)[ \t]*gzip[ \t]*($|,|;[ \t]*q=(1|0\\.0{0,2}[1-9]))",
                            REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    bool accepts = regexec(&pattern, codings, 0, NULL, 0) == 0;
    regfree(&pattern);
    return accepts;
}

static void compress_body(struct exchange *exchange)
{
    AUTO_BUFFER struct buffer plain = exchange->body;
    exchange->body = (struct buffer){ 0 };
    gzip_compress(buffer_text(&plain), plain.length, &exchange->body);
}

/* No header holds anything from a request or a container. `route` is NULL for a failure. */
static void add_headers(struct MHD_Response *response, unsigned status, const struct route *route)
{
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, route ? route->type : TYPE_TEXT);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy", "frame-ancestors 'none'");
    /* An idle connection would keep one of the few places. */
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    if (is_compressible(route))
        MHD_add_response_header(response, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    if (route && route->disposition)
        MHD_add_response_header(response, "Content-Disposition", route->disposition);
    /* With this, pprof shows the body of a failure. */
    if (!route)
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (status == MHD_HTTP_UNAUTHORIZED) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"ociperf\"");
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"ociperf\"");
    }
}

/* It answers as soon as the headers are in, so no request's body is ever read. */
static enum MHD_Result on_request(void *site, struct MHD_Connection *connection, const char *path,
                                  const char *method, UNUSED const char *version, UNUSED const char *upload,
                                  UNUSED size_t *upload_size, void **state)
{
    struct exchange exchange = { .site = site, .connection = connection };
    const struct route *route = find_route(path);
    clients_note_answering(exchange.site->clients, connection, true);
    unsigned status = answer(&exchange, method, route);
    if (exchange.puller && (status != MHD_HTTP_OK || text_equal(method, MHD_HTTP_METHOD_HEAD)))
        pull_finish(MOVE(exchange.puller), connection, false);
    *state = exchange.puller;
    bool is_gzipped = status == MHD_HTTP_OK && is_compressible(route) && accepts_gzip(&exchange);
    if (is_gzipped)
        compress_body(&exchange);
    clients_note_answering(exchange.site->clients, connection, false);

    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(exchange.body.length, exchange.body.data, free);
    if (!response) {
        buffer_release(&exchange.body);
        return MHD_NO;
    }
    add_headers(response, status, status == MHD_HTTP_OK ? route : NULL);
    if (is_gzipped)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static void on_completed(UNUSED void *site, struct MHD_Connection *connection, void **puller,
                         enum MHD_RequestTerminationCode how)
{
    if (*puller)
        pull_finish(MOVE(*puller), connection, how == MHD_REQUEST_TERMINATED_COMPLETED_OK);
}

static void on_connection(void *clients, struct MHD_Connection *connection, UNUSED void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_CLOSED)
        clients_note_closed(clients, connection);
}

struct MHD_Daemon *http_start(struct site *site, int fd)
{
    unsigned places = CONNECTIONS_BESIDE_RECORDINGS + (site->has_profiles ? site->recordings_max : 0);
    site->clients = clients_new(fd, places);
    if (!site->clients)
        return NULL;

    struct MHD_OptionItem options[] = {
        { MHD_OPTION_CONNECTION_LIMIT, (intptr_t)places * 4,
          NULL }, /* those that gave way take time to end */
        { MHD_OPTION_CONNECTION_TIMEOUT, CLIENT_IDLE_SECONDS, NULL },
        { MHD_OPTION_CONNECTION_MEMORY_LIMIT, CLIENT_HEADERS_MAX, NULL },
        { MHD_OPTION_END, 0, NULL },
    };
    return MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_NO_LISTEN_SOCKET,
        0, NULL, NULL, on_request, site, MHD_OPTION_NOTIFY_CONNECTION, on_connection, site->clients,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}
