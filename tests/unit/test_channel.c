#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/protocol/channel.h"
#include "lib/protocol/packet.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cmocka.h>

#define BODY_MAX (600 * KIB)

struct pair {
    struct channel sender, receiver;
    uint64_t posted, taken;
};

static int open_pair(void **state)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    struct pair *pair = *state = NEW(struct pair);
    pair->sender = (struct channel){ .fd = ends[0] };
    pair->receiver = (struct channel){ .fd = ends[1], .message_max = BODY_MAX, .takes_descriptors = true };
    return 0;
}

static int close_pair(void **state)
{
    AUTO_FREE struct pair *pair = *state;
    channel_release(&pair->sender);
    channel_release(&pair->receiver);
    return 0;
}

static uint8_t body_byte(uint64_t number, size_t place)
{
    return (uint8_t)((number + place) % 251);
}

/* Its type repeats its size and whether it has a descriptor, whose counter holds its number. */
static void post(struct pair *pair, size_t size, bool has_descriptor)
{
    uint64_t number = ++pair->posted;
    if (has_descriptor)
        channel_post_descriptor(&pair->sender, eventfd((unsigned)number, EFD_CLOEXEC));
    uint8_t *body = channel_post(&pair->sender, (uint32_t)(2 * size + has_descriptor), number, size);
    for (size_t i = 0; i < size; i++)
        body[i] = body_byte(number, i);
}

static void take(struct pair *pair)
{
    assert_true(channel_receive(&pair->receiver) >= 0);
    for (struct message *message; channel_next(&pair->receiver, &message) > 0;) {
        const uint8_t *body = message_body(message);
        assert_int_equal(message->session, ++pair->taken);
        assert_int_equal(message->size, message->type / 2);
        assert_int_equal((uintptr_t)body % sizeof(uint64_t), 0);
        size_t right = 0;
        while (right < message->size && body[right] == body_byte(pair->taken, right))
            right++;
        assert_int_equal(right, message->size);

        if (message->type % 2) {
            AUTO_CLOSE int fd = channel_take_descriptor(&pair->receiver);
            eventfd_t number;
            assert_int_equal(eventfd_read(fd, &number), 0);
            assert_int_equal(number, pair->taken);
        }
    }
}

static void deliver_all(struct pair *pair)
{
    for (int round = 0; round < 10000 && pair->taken < pair->posted; round++) {
        assert_true(channel_send(&pair->sender) >= 0);
        take(pair);
    }
    assert_int_equal(pair->taken, pair->posted);
    assert_int_equal(channel_queued(&pair->sender), 0);
    assert_int_equal(channel_take_descriptor(&pair->receiver), -1);
}

static void messages_arrive_whole_and_in_order_with_their_descriptors(void **state)
{
    struct pair *pair = *state;
    struct random random = { 1 };
    for (int round = 0; round < 20000; round++) {
        uint64_t step = random_between(&random, 0, 3);
        size_t largest = random_between(&random, 0, 200) == 0 ? BODY_MAX : 100;
        size_t size = random_between(&random, 0, largest);
        if (step == 0)
            assert_true(channel_send(&pair->sender) >= 0);
        else if (step == 1)
            take(pair);
        else
            post(pair, size, random_between(&random, 0, 9) == 0);
    }
    deliver_all(pair);
}

static void more_descriptors_than_a_packet_takes_keep_up_with_their_messages(void **state)
{
    for (int i = 0; i < 5 * PACKET_DESCRIPTORS_MAX + 1; i++)
        post(*state, 0, true);
    deliver_all(*state);
}

static void a_message_past_the_limit_is_refused_by_its_header(void **state)
{
    struct pair *pair = *state;
    struct message *message;
    post(pair, BODY_MAX, false);
    deliver_all(pair);
    post(pair, BODY_MAX + 1, false);
    assert_true(channel_send(&pair->sender) > 0 && channel_receive(&pair->receiver) > 0);
    assert_int_equal(channel_next(&pair->receiver, &message), -EMSGSIZE);
}

static void the_last_words_of_a_peer_come_before_its_end(void **state)
{
    struct pair *pair = *state;
    assert_int_equal(channel_receive(&pair->receiver), 0);
    post(pair, 3, true);
    assert_true(channel_send(&pair->sender) > 0);
    channel_release(&pair->sender);

    deliver_all(pair);
    assert_int_equal(channel_receive(&pair->receiver), -EPIPE);
    channel_post(&pair->receiver, 0, 0, 0);
    assert_int_equal(channel_send(&pair->receiver), -EPIPE);
}

static void an_end_that_takes_no_descriptors_gets_none(void **state)
{
    struct pair *pair = *state;
    pair->receiver.takes_descriptors = false;
    channel_post_descriptor(&pair->sender, eventfd(0, EFD_CLOEXEC));
    post(pair, 1, false);
    deliver_all(pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(messages_arrive_whole_and_in_order_with_their_descriptors, open_pair,
                                        close_pair),
        cmocka_unit_test_setup_teardown(more_descriptors_than_a_packet_takes_keep_up_with_their_messages,
                                        open_pair, close_pair),
        cmocka_unit_test_setup_teardown(a_message_past_the_limit_is_refused_by_its_header, open_pair,
                                        close_pair),
        cmocka_unit_test_setup_teardown(the_last_words_of_a_peer_come_before_its_end, open_pair, close_pair),
        cmocka_unit_test_setup_teardown(an_end_that_takes_no_descriptors_gets_none, open_pair, close_pair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
