"""Language models as players: retries, the log, overlapping calls, outages and keys."""

import json
import threading
import traceback

import pytest

from mcps_agents import TextPlayer, rate, read_results, review
from mcps_agents.arena.sources import Reader
from tests.arena.chat_server import completion, first_move, legal_moves, serving
from tests.arena.tools import HEX, logged_games, play

KEY = "test-key-0123456789"


def test_an_illegal_reply_is_explained_retried_and_counted(tmp_path):
    def stubborn(prompt):
        return first_move(prompt) if "z9 is not one of the legal moves" in prompt else "I play z9."

    result = play(first=TextPlayer(stubborn), out=(log := tmp_path / "log.jsonl"))
    player, other = result.players
    assert (player.replies, player.illegal_replies) == (2 * player.moves, player.moves)
    assert (player.forfeits, other.replies) == (0, 0) and "or 50.0%" in str(result)
    assert read_results(log)[0] == result
    assert [game["moves"] for game in logged_games(log)] == [
        row["moves"] for row in play(first=TextPlayer(first_move)).rows()
    ]
    refused, accepted = logged_games(log)[1]["exchanges"][:2]
    assert (refused["player"], refused["played"], refused["reply"]) == (0, 1, "I play z9.")
    assert "This is Hex." in refused["prompt"] and "You are White (O)" in refused["prompt"]
    assert "(X)" in refused["prompt"] and len(legal_moves(refused["prompt"])) == 15
    assert "3 more tries" in accepted["prompt"] and "error" not in accepted


def test_a_rating_reports_illegal_replies_apart_and_overlaps_its_calls():
    threads = set()

    def stubborn(prompt):
        threads.add(threading.current_thread())
        return first_move(prompt) if "You replied" in prompt else "Hm."

    player = TextPlayer(stubborn, concurrency=4)
    rating = rate(player, "hex:board_size=7", max_games=4, workers=0)
    assert rating.replies == 2 * rating.illegal_replies == len(threads) > 0
    assert str(rating).count("Illegal replies by stubborn") == 1 and "or 50.0%" in str(rating)


def test_when_the_retries_run_out():
    player = play(first=TextPlayer(lambda prompt: "Hm.", retries=2)).players[0]
    assert (player.replies, player.forfeit_reasons) == (
        12,
        {"It gave no legal move in 3 replies.": 4},
    )
    player = play(first=TextPlayer(lambda prompt: "Hm.", retries=0, fallback="random")).players[0]
    assert player.forfeits == 0 and player.illegal_replies == player.moves > 12


def test_replies_stay_text_in_the_page_and_the_report(tmp_path):
    odd = "</script><b>\x1b[2J\ud800 /* data */"
    player = TextPlayer(lambda prompt: f"{odd}\n{first_move(prompt)}")
    result = play(first=player, games=1, out=(log := tmp_path / "log.jsonl"))
    assert odd in result.rows()[0]["exchanges"][0]["reply"]
    assert odd in Reader().one(log, 0, 0).comments[1]
    review(log, agent="mcps:playouts=10", workers=0).write_html(page := tmp_path / "page.html")
    assert json.dumps(odd).replace("<", r"\u003c")[1:-1] in page.read_text()
    assert "<b>\\u001b" not in page.read_text()


def test_a_gymnasium_env_is_shown_by_its_drawing():
    def south(prompt):
        assert "SFFF" in prompt and "\x1b" not in prompt
        return "1"

    assert play("FrozenLake-v1:is_slippery=false", TextPlayer(south)).players[0].replies == 12


def test_calls_overlap_and_the_games_are_the_same():
    together, threads = threading.Barrier(3, timeout=60), set()  # which cannot be copied

    def waiting(prompt):
        threads.add(threading.current_thread())
        if len(threads) <= 3:
            together.wait()
        return first_move(prompt)

    def games(player, **options):
        return [row["moves"] for row in play(first=player, games=8, **options).rows()]

    assert games(TextPlayer(waiting, concurrency=3), workers=2) == games(TextPlayer(first_move))


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_failing_function_is_never_a_loss_and_the_run_resumes(tmp_path, concurrency):
    log, prompts, most = tmp_path / "log.jsonl", [], [30]

    def flaky(prompt):
        prompts.append(prompt)
        return first_move(prompt) if len(prompts) <= most[0] else {}["choices"]

    with pytest.raises(ValueError, match=r"nobody's loss.*KeyError"):
        play(first=TextPlayer(flaky, concurrency=concurrency), games=8, out=log)
    assert 0 < len(logged_games(log)) < 8
    most[0] = 1000
    assert play(first=TextPlayer(flaky), games=8, out=log).players[0].forfeits == 0
    whole = play(first=TextPlayer(first_move), games=8).rows()
    assert [game["moves"] for game in logged_games(log)] == [row["moves"] for row in whole]
    most[0] = 0  # a finished log asks nothing more
    assert play(first=TextPlayer(flaky), games=8, out=log).games == 8


def test_any_agents_lost_connection_is_nobodys_loss():
    def policy(observation, mask):
        raise ConnectionRefusedError("The server is down.")

    with pytest.raises(ValueError, match="nobody's loss"):
        play(first=policy)


def test_a_log_knows_a_function_by_its_settings_and_holds_none_of_them(tmp_path):
    class Client:
        def __init__(self, model):
            self.model, self.key = model, KEY

        def __call__(self, prompt):
            return first_move(prompt)

    play(first=TextPlayer(Client("small")), out=(log := tmp_path / "log.jsonl"))
    assert KEY not in log.read_text()
    with pytest.raises(ValueError, match="other settings"):
        play(first=TextPlayer(Client("large")), out=log)
    assert play(first="tests.arena.chat_server:PLAYER").players[0].replies > 0


def test_chat_rides_out_a_short_outage_and_resumes_after_a_long_one(tmp_path, monkeypatch):
    monkeypatch.setenv("OWN_KEY", KEY)
    log, script = tmp_path / "log.jsonl", [429, None, 503, *[200] * 12]

    def answer(prompt):
        status = script.pop(0) if script else 503
        said = f"{KEY} {first_move(prompt)}"
        return completion(said) if status == 200 else (status, {"error": f"Busy, {KEY}"})

    with serving(answer) as (url, requests):
        player = f"chat:url={url},model=m,key_env=OWN_KEY,temperature=0.5,reconnects=3"
        with pytest.raises(ValueError, match=r"nobody's loss.*status 503.*Busy") as stop:
            play(first=f"{player},concurrency=1", out=log)
        assert len(requests) == 19 and 0 < len(logged_games(log)) < 4
        script += [200] * 100
        result = play(first=player, out=log)
    assert result.games == 4 and result.players[0].forfeits == 0
    assert KEY not in log.read_text() + "".join(traceback.format_exception(stop.value))
    path, headers, body = requests[0]
    assert (path, headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (body["model"], body["temperature"]) == ("m", 0.5)


def test_chat_sends_no_secret_that_was_not_named(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"x-key: {KEY}\nAuthorization: {KEY}")
    with serving(lambda prompt: completion(first_move(prompt))) as (url, requests):
        play(first=f"chat:url={url},model=m", games=2)
    assert requests and KEY not in repr(requests) and "authorization" not in requests[0][1]


def test_no_proxy_gets_an_unencrypted_call(monkeypatch):
    def answer(prompt):
        return completion(first_move(prompt))

    with serving(answer) as (url, requests), serving(answer) as (proxy, overheard):
        monkeypatch.setenv("http_proxy", proxy.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        play(first=f"chat:url={url},model=m", games=1)
    assert requests and not overheard


def test_reasoning_that_ran_out_of_tokens_is_no_move():
    def answer(prompt):
        return completion(f"Suppose I play {legal_moves(prompt)[0]}, and then", "length")

    with serving(answer) as (url, _):
        result = play(first=f"chat:url={url},model=m,retries=0", games=1)
    assert "cut off" in result.rows()[0]["exchanges"][0]["error"]


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (401, {"error": KEY[:9]}, "refused access"),
        (307, {}, "status 307"),
        (200, {"error": "overloaded"}, "no chat completion"),
    ],
)
def test_what_is_no_reply_stops_the_run(status, body, message):
    with serving(lambda prompt: (status, body)) as (url, requests):
        with pytest.raises(ValueError, match=f"nobody's loss.*{message}") as stop:
            play(first=f"chat:url={url},model=m", games=1)
        assert len(requests) == 1 and KEY[:9] not in str(stop.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("model=m", "Give the server's url"),
        ("url=127.0.0.1,model=m", "must begin with http"),
        (f"url=http://me:{KEY}@127.0.0.1,model=m", "no password"),
        (f"url=http://127.0.0.1?key={KEY},model=m", "no query"),
        (f"url=http://127.0.0.1,model=m,api_key={KEY}", "The options of chat: are"),
        (f"url=http://127.0.0.1,model=m,key_env={KEY}", "a name in capitals"),
        (f"url=http://127.0.0.1,model=m,{KEY}", "each option once"),
        ("url=http://127.0.0.1,model=m,key_env=NO_SUCH_VARIABLE", "not set"),
    ],
)
def test_bad_options_are_refused_and_not_repeated(options, message):
    with pytest.raises(ValueError, match=message) as refusal:
        play(HEX, f"chat:{options}")
    assert KEY not in str(refusal.value)
