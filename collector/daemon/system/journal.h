/* Where the collector's messages go: the journal under systemd, else standard error. */
#pragma once

/* From now on the rate of messages is limited, and a slow reader loses them rather than holding up the loop.
 */
void journal_take_over_log(void);

/* For a forked child, which may not keep the journal's socket: it logs to standard error. */
void journal_leave(void);

/* Says how many messages were left out, if any were and the time for that has come. */
void journal_report_left_out(void);
