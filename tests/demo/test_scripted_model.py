import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

from gitteam.demo.script import call, reviewer, say, teammate
from tests.support.script import anyone, cut_stream, http_error, stream_error

HELLO = {"role": "user", "content": "Hello"}
CACHED = {"cache_control": {"type": "ephemeral"}}


def tool(name, **schema):
    return {"name": name, "input_schema": {"type": "object", **schema}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


@pytest.fixture
def ask(model):
    with anthropic.Anthropic(max_retries=0) as client:

        def ask(*messages, **options):
            options = {"model": "claude-sonnet-5-6", "max_tokens": 100, **options}
            with client.messages.stream(messages=list(messages or [HELLO]), **options) as stream:
                return stream.get_final_message()

        yield ask


@pytest.fixture
def refusal(model, ask):
    def refusal(*messages, **options):
        with pytest.raises(anthropic.BadRequestError):
            ask(*messages, **options)
        return model.failures.pop()

    return refusal


@pytest.fixture
def called(model, ask):
    """An assistant message that calls a tool, and the result block that answers it."""
    model.on(anyone(), say("Looking.") + call("Read", file_path="a"))
    reply = ask(system="Be brief.")
    result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "one line"}
    return reply.to_param(), result


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def test_a_conversation_that_only_grows_is_accepted(model, ask, called):
    assistant, result = called
    model.on(anyone(), lambda request: say(f"{request.turn}: {request.last_message}"))
    reply = ask(HELLO, assistant, user(result, text("mail", **CACHED)), system="Be brief.")
    assert (reply.content[-1].text, reply.stop_reason) == ("1: one line\nmail", "end_turn")


def test_history_is_bound_by_thinking_blocks(refusal, called):
    assistant, result = called
    rest = (assistant, user(result))
    assert "signature" in refusal(HELLO, *rest, system="Be long.")
    assert "signature" in refusal(HELLO, *rest, system="Be brief.", tools=[tool("New")])
    assert "signature" in refusal(user(text("Hi")), *rest, system="Be brief.")
    unthinking = {**assistant, "content": assistant["content"][1:]}
    assert "must be sent back" in refusal(HELLO, unthinking, user(result), system="Be brief.")


def test_tool_results_come_next_and_first(refusal, called):
    assistant, result = called
    assert "very next" in refusal(HELLO, assistant, user(text("no result")))
    assert "very next" in refusal(HELLO, assistant, user(result, result))
    assert "before any other" in refusal(HELLO, assistant, user(text("mail"), result))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"extra_body": {"temperature": 0}}, "temperature"),
        ({"tool_choice": {"type": "any"}}, "forced"),
        ({"output_config": {"effort": "huge"}}, "effort"),
        ({"tools": [tool("A"), tool("A")]}, "unique"),
        ({"tools": [tool("Send Message")]}, "must match"),
        ({"tools": [tool("A", properties={"x": {"items": {"nullable": True}}})]}, "nullable"),
        ({"system": [text("a", **CACHED)] * 4, **CACHED}, "maximum of 4"),
        ({"system": [text(" ")]}, "non-whitespace"),
    ],
)
def test_what_the_api_refuses_is_refused(refusal, options, complaint):
    assert complaint in refusal(**options)


def test_messages_need_content_and_may_not_prefill(refusal):
    assert "non-empty" in refusal(user())
    assert "prefill" in refusal(HELLO, {"role": "assistant", "content": "The answer is"})


def test_a_script_that_runs_out_is_a_failure(model, ask, refusal):
    model.on(anyone(), say("once"))
    ask()
    assert "ran out" in refusal()


def test_a_repeated_prefix_is_read_from_the_cache(model, ask):
    model.on(anyone(), say("ok"), repeat=True)
    first, second, unmarked = (
        ask(system=[text("word " * 2000, **mark)]).usage for mark in (CACHED, CACHED, {})
    )
    assert first.cache_read_input_tokens == second.cache_creation_input_tokens == 0
    assert second.cache_read_input_tokens == first.cache_creation_input_tokens > 2000
    assert unmarked.input_tokens == second.input_tokens + second.cache_read_input_tokens


def test_agents_are_told_apart_by_tools_and_first_message(model, ask):
    model.on(anyone(), say("fallback"), repeat=True)
    model.on(teammate("Other"), say("other"))
    model.on(teammate("Hello"), say("mine"))
    model.on(reviewer(), say("review"))
    said = [ask(tools=[tool(name)]).content[-1].text for name in ("Submit", "Submit", "Verdict")]
    assert said == ["mine", "fallback", "review"]


def test_by_turn_answers_a_repeated_request_the_same(model, ask):
    model.on(anyone(), say("first"), say("second"), by_turn=True)
    first, again = ask(), ask()
    second = ask(HELLO, again.to_param(), HELLO)
    assert [reply.content[-1].text for reply in (first, again, second)] == [
        "first",
        "first",
        "second",
    ]


def test_a_held_reply_does_not_hold_up_others(model, ask):
    released = threading.Event()
    model.on(anyone("Hello"), say("late").once(released))
    model.on(anyone("Now"), say("early"))
    with ThreadPoolExecutor() as pool:
        late = pool.submit(ask)
        ask(user(text("Now")))
        assert not late.done()
        released.set()
        assert late.result().content[-1].text == "late"


def test_faults_reach_the_sdk_as_the_real_ones_do(model, ask):
    write = call("Write", file_path="a", content="b" * 100)
    model.on(anyone(), http_error(429), stream_error(), cut_stream(write))
    with pytest.raises(anthropic.RateLimitError):
        ask()
    with pytest.raises(anthropic.APIStatusError) as overload:
        ask()
    assert (overload.value.status_code, overload.value.type) == (200, "overloaded_error")
    half = ask()
    assert (half.stop_reason, half.content[-1].input) == (None, {"file_path": "a"})
