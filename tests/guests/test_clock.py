"""A step of the wall clock, which only a guest may make."""


def test_an_outage_is_found_after_the_clock_was_set_back(product):
    product.start_collector()
    product.guest.run("date -s @$(($(date +%s) - 7200)); sleep 0.5")
    try:
        product.stop_collector()
        product.guest.run("sleep 1")
        product.start_collector()
        product.run_container("crun", "noop")
        assert "was down" in product.guest.run("ociperf runs --since 1h 2>&1").stdout
    finally:
        product.guest.run("date -s @$(($(date +%s) + 7200))")
