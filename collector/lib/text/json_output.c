#include "lib/text/json_output.h"

#include "lib/base/text.h"

static bool is_plain(unsigned char byte)
{
    return byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\';
}

/* The same for eight bytes. Only one that is not plain can set a top bit, or carry into its neighbour. */
static bool are_plain(const char *bytes)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return !((word | (word + ones) | (word - 0x20 * ones) | ((word ^ '"' * ones) - ones) |
              ((word ^ '\\' * ones) - ones)) &
             0x80 * ones);
}

static void add_quoted(struct buffer *out, const char *bytes, size_t length)
{
    buffer_add_char(out, '"');
    for (size_t i = 0; i < length;) {
        size_t plain = 0;
        while (i + plain + sizeof(uint64_t) <= length && are_plain(bytes + i + plain))
            plain += sizeof(uint64_t);
        while (i + plain < length && is_plain((unsigned char)bytes[i + plain]))
            plain++;
        buffer_add(out, bytes + i, plain);
        i += plain;
        if (i == length)
            break;

        uint32_t character;
        size_t size = text_decode(bytes + i, length - i, &character);
        if (size == 0)
            buffer_add_text(out, "\\ufffd");
        else if (text_is_control(character))
            buffer_add_format(out, "\\u%04x", character);
        else if (size == 1)
            buffer_add_format(out, "\\%c", bytes[i]);
        else
            buffer_add(out, bytes + i, size);
        i += MAX(size, 1);
    }
    buffer_add_char(out, '"');
}

static void begin_value(struct buffer *out, const char *key)
{
    int last = out->length > 0 ? out->data[out->length - 1] : '\n';
    if (last != '{' && last != '[' && last != '\n')
        buffer_add_char(out, ',');
    if (key) {
        add_quoted(out, key, strlen(key));
        buffer_add_char(out, ':');
    }
}

void json_put_raw(struct buffer *out, const char *key, const char *json)
{
    begin_value(out, key);
    buffer_add_text(out, json);
}

void json_open_object(struct buffer *out, const char *key)
{
    json_put_raw(out, key, "{");
}

void json_close_object(struct buffer *out)
{
    buffer_add_char(out, '}');
}

void json_open_array(struct buffer *out, const char *key)
{
    json_put_raw(out, key, "[");
}

void json_close_array(struct buffer *out)
{
    buffer_add_char(out, ']');
}

void json_close_line(struct buffer *out)
{
    buffer_add_text(out, "}\n");
}

void json_put_string(struct buffer *out, const char *key, const char *text)
{
    if (text)
        json_put_bytes(out, key, text, strlen(text));
    else
        json_put_null(out, key);
}

void json_put_bytes(struct buffer *out, const char *key, const char *bytes, size_t length)
{
    begin_value(out, key);
    add_quoted(out, bytes, length);
}

void json_put_unsigned(struct buffer *out, const char *key, uint64_t number)
{
    begin_value(out, key);
    buffer_add_unsigned(out, number);
}

void json_put_boolean(struct buffer *out, const char *key, bool value)
{
    json_put_raw(out, key, value ? "true" : "false");
}

void json_put_null(struct buffer *out, const char *key)
{
    json_put_raw(out, key, "null");
}

void json_put_fixed(struct buffer *out, const char *key, uint64_t number, unsigned decimals)
{
    begin_value(out, key);
    buffer_add_fixed(out, number, decimals);
}

void json_put_seconds(struct buffer *out, const char *key, uint64_t nanoseconds)
{
    json_put_fixed(out, key, nanoseconds, 9);
}
