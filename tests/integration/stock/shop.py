"""A Flask application, which serves on the Unix socket that its argument names."""

import logging
import sys
from typing import Any

import flask

app = flask.Flask("shop")
PAGE = app.jinja_env.from_string("{% for item in items %}<li>{{ item.name }}: {{ item.price }}{% endfor %}")


def price(number: int) -> float:
    return round(sum(number % part for part in range(1, 12)) * 1.19, 2)


def catalogue() -> list[dict[str, Any]]:
    return [{"name": f"<item {number}>", "price": price(number)} for number in range(300)]


@app.route("/page")
def page() -> str:
    return PAGE.render(items=catalogue())


@app.route("/api")
def api() -> Any:
    return flask.jsonify(sorted(catalogue(), key=lambda item: item["price"]))


logging.getLogger("werkzeug").setLevel(logging.ERROR)
app.run(f"unix://{sys.argv[1]}", threaded=False)
