from tests import test_docs


def test_the_snippets_run():
    test_docs.test_snippets_run("docs/your-env.md")
