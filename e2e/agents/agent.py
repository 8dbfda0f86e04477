"""agent.py API PROMPT: a plain tool loop on each Python SDK. It goes on from the history that its last run saved."""

import pickle
import sys
from json import loads
from pathlib import Path

RULES = Path("AGENTS.md").read_text()
SAVED = Path.home() / "history.pickle"
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
# Enough to outlast a restart of the gateway.
RETRIES = 8


def read(arguments):
    return Path(arguments["path"]).read_text()


def messages(history):
    from anthropic import Anthropic

    client = Anthropic(max_retries=RETRIES)
    tools = [{"name": "read", "input_schema": SCHEMA}]
    while True:
        with client.messages.stream(
            model="claude-sonnet-4-5", max_tokens=2000, system=RULES, tools=tools, messages=history
        ) as stream:
            blocks = stream.get_final_message().content
        history.append({"role": "assistant", "content": [block.to_dict() for block in blocks]})
        calls = [block for block in blocks if block.type == "tool_use"]
        if not calls:
            return "".join(block.text for block in blocks if block.type == "text")
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": read(call.input)} for call in calls]
        history.append({"role": "user", "content": results})


def chat(history):
    from openai import OpenAI

    client = OpenAI(max_retries=RETRIES)
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    while True:
        sent = [{"role": "system", "content": RULES}, *history]
        message = client.chat.completions.create(model="gpt-5", tools=tools, messages=sent).choices[0].message
        history.append(message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            history.append({"role": "tool", "tool_call_id": call.id, "content": read(loads(call.function.arguments))})


def responses(history):
    from openai import OpenAI

    client = OpenAI(max_retries=RETRIES)
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]
    while True:
        response = client.responses.create(model="gpt-5", instructions=RULES, tools=tools, input=history)
        history.extend(response.output)
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        for call in calls:
            output = read(loads(call.arguments))
            history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})


api, prompt = sys.argv[1:]
history = pickle.loads(SAVED.read_bytes()) if SAVED.exists() else []
history.append({"role": "user", "content": prompt})
print({"Messages": messages, "Chat": chat, "Responses": responses}[api](history))
SAVED.write_bytes(pickle.dumps(history))
