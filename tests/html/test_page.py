from protovox.html.page import with_code


def test_advice_sets_commands_as_code_and_leaves_the_rest_as_text():
    shown = with_code("Drop <b> with `protovox select`, or give --trained-on.")
    assert shown == "Drop &lt;b&gt; with <code>protovox select</code>, or give <code>--trained-on</code>."
