#include "sampling/chain_pieces.h"

#include "lib/base/cursor.h"
#include "lib/languages/chain.h"

static void add_piece(struct chain_pieces *pieces, struct span piece)
{
    struct cursor bytes = cursor_make(piece.bytes, piece.size);
    struct chain_header header;
    cursor_copy(&bytes, &header, sizeof header);
    const void *items = cursor_bytes(&bytes, header.size);
    const struct chain_header *before = (const void *)pieces->chain.data;

    if (header.piece == 0) {
        buffer_truncate(&pieces->chain, 0);
        buffer_add(&pieces->chain, &header, sizeof header);
    } else if (!pieces->tid || before->piece + 1 != header.piece) {
        bytes.failed = true;
    }
    if (bytes.failed || pieces->chain.length + header.size > CHAIN_BYTES_MAX) {
        buffer_truncate(&pieces->chain, 0);
        return;
    }
    buffer_add(&pieces->chain, items, header.size);
    header.size = (uint32_t)(pieces->chain.length - sizeof header);
    memcpy(pieces->chain.data, &header, sizeof header);
}

static void read_if_sleep(struct record *record)
{
    struct sleep_note note;
    if (record->type != RECORD_SAMPLE || record->sample.period > 0 || record->sample.chain.size < sizeof note)
        return;
    memcpy(&note, record->sample.chain.bytes, sizeof note);
    if (note.header.piece != SLEEP_PIECE)
        return;
    record->type = RECORD_SLEEP;
    record->event_id = note.header.generation;
    record->pid = note.pid;
    record->tid = note.tid;
    record->sleep = note.change;
}

/* Either a piece or its sample can be lost, but the ring then has a record of the loss in between. */
bool chain_pieces_take(struct chain_pieces *pieces, struct record *record)
{
    struct record_sample *sample = &record->sample;
    read_if_sleep(record);
    if (record->type != RECORD_SAMPLE || record->tid != pieces->tid || sample->ip != pieces->ip)
        pieces->tid = 0;

    if (record->type == RECORD_SAMPLE && sample->period == 0) {
        add_piece(pieces, sample->chain);
        pieces->tid = pieces->chain.length > 0 ? record->tid : 0;
        pieces->ip = sample->ip;
        return true;
    }
    if (pieces->tid && ((const struct chain_header *)(void *)pieces->chain.data)->is_last)
        sample->chain = (struct span){ pieces->chain.data, pieces->chain.length };
    pieces->tid = 0;
    return false;
}

void chain_pieces_release(struct chain_pieces *pieces)
{
    buffer_release(&pieces->chain);
}
