"""A real small language model under llama.cpp's server, on loopback.

python -m tests.small_model serves it until Ctrl-C, and prints the settings for it.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import httpx
from huggingface_hub import cached_assets_path, snapshot_download
from safetensors.torch import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Missing(Exception):
    pass


def _add_tokenizer(writer, folder, config):
    tokenizer = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    vocabulary, special = tokenizer["model"]["vocab"], {each["content"] for each in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text("utf-8"))["chat_template"])


def _convert(folder, target):
    """To GGUF, in 8 bits. conda-forge's llama.cpp comes without its converter."""
    config, writer = json.loads((folder / "config.json").read_text()), gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(folder / "model.safetensors").items():
        weights = tensor.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers rotates the two halves of a head, and llama.cpp its neighbouring pairs.
            weights = weights.reshape(-1, 2, half, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _model_file():
    file = cached_assets_path("radkin", MODEL) / "q8_0.gguf"
    if not file.exists():
        try:
            folder = snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"])
        except OSError as error:
            raise Missing(f"{MODEL} cannot be downloaded ({type(error).__name__})") from None
        _convert(Path(folder), partial := file.with_suffix(f".{os.getpid()}"))
        partial.replace(file)
    return file


@contextmanager
def serving(context_tokens):
    """Gives the settings for it."""
    if not (program := shutil.which(os.environ.get("RADKIN_TEST_LLAMA_SERVER", "llama-server"))):
        raise Missing("llama-server is not installed: conda-forge has it, as llama.cpp")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"--model": _model_file(), "--host": "127.0.0.1", "--port": port, "--ctx-size": context_tokens}
    options |= {"--parallel": 1, "--threads": 1}
    command = [program, *(str(part) for pair in options.items() for part in pair)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _is_ready(port):
                assert server.poll() is None, "llama-server has stopped"
                time.sleep(0.1)
            yield {"llm_url": f"http://127.0.0.1:{port}/v1", "llm_model": MODEL, "llm_concurrency": 1}
        finally:
            server.kill()


def _is_ready(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    return False


if __name__ == "__main__":
    with suppress(KeyboardInterrupt), serving(8192) as settings:
        print("export", *(f"RADKIN_{name.upper()}={value}" for name, value in settings.items()), flush=True)
        time.sleep(10**7)
