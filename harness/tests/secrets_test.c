/* Every secret here is made up, and holds HUSH. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/text.h"
#include "store/secrets.h"

/* The words of a command are separated by "|". */
static char *masked(const char *command) {
    g_auto(GStrv) words = g_strsplit(command, "|", -1);
    g_auto(GStrv) result = secrets_mask_command(words);
    return g_strjoinv("|", result);
}

Test(secrets, are_masked_wherever_they_stand) {
    static const char *const COMMANDS[] = {
        "--hf-token|HUSH",
        "--hf_token=HUSH",
        "--password|-HUSH",
        "--password=two HUSH words",
        "--wandbApiKey|HUSH",
        "--key|HUSH",
        "env|AWS_SECRET_ACCESS_KEY=a/HUSH+b",
        "+logger.wandb.api_key=HUSH",
        "--set|db.password|HUSH",
        "{\"api_key\": \"HUSH\"}",
        "--config={\"a\":{\"clientSecret\":\"x \\\" HUSH\"},\"lr\":1}",
        "{'token': 'x HUSH'}",
        "{\"inner\": \"{\\\"password\\\": \\\"x HUSH\\\"}\"}",
        "{\"api_keys\": [\"a\", \"HUSH\"]}",
        "{\"credentials\": {\"user\": \"a\", \"word\": \"HUSH\"}}",
        "{\"headers\": {\"Authorization\": \"Bearer HUSH\"}}",
        "storage:\n  secret_key: HUSH\n",
        "-H|Authorization: Bearer HUSH",
        "--header=Authorization: AWS4-HMAC-SHA256 Credential=a, SignedHeaders=HUSH",
        "-H|X-Api-Key: HUSH",
        "-H|Cookie: a=b; c=HUSH",
        "sh|-c|curl -H 'authorization: Basic HUSH' -u me:HUSH x && train --token HUSH",
        "curl|-u|me:HUSH",
        "sh|-c|wandb login HUSH0123456; train",
        "https://me:HUSH@example.org/x",
        "postgresql://me:p@HUSH@example.org/x",
        "https://example.org/a?X-Amz-Credential=HUSH&X-Amz-Signature=HUSH&X-Amz-Security-Token=HUSH",
        "https://example.org/a?X-Goog-Signature=HUSH",
        "--data=https://example.org/a?sv=1&sig=HUSH%3D",
        "https://example.org/a?Expires=1&Signature=HUSH~&key=HUSH",
        "https://example.org/?next=a%3Fsig%3DHUSH",
        "AccountName=a;AccountKey=HUSH==;Suffix=b",
        "hf_HUSH012345678901",
        "eyJHUSH.HUSH.HUSH",
        "-----BEGIN PRIVATE KEY-----\nHUSH\n-----END PRIVATE KEY-----",
        "\xff--token=HUSH",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++) {
        g_autofree char *result = masked(COMMANDS[i]);
        cr_expect(!strstr(result, "HUSH") && strstr(result, "***"), "%s", result);
    }
}

Test(secrets, are_masked_in_code) {
    static const char *const LINES[] = {
        "kept.append(fetch(size, token=\"HUSH\"))",
        "connect(user='me', password = b'two HUSH words')",
        "os.environ[\"WANDB_API_KEY\"] = \"HUSH\"",
        "api_key: Optional[str] = \"HUSH\"",
        "get(url, auth=(\"me\", \"HUSH\"))",
        "get(url, headers={\"Authorization\": f\"Bearer HUSH\"})",
        "get(url, headers={'X-Api-Key': 'a' + 'HUSH'})",
        "key = os.getenv(\"HF_TOKEN\", \"HUSH\")",
        "if secret == \"\"\"HUSH\"\"\": keep()",
        "wandb.login(key=\"HUSH\")",
        "smtp.login('me', 'HUSH')",
        "client.set_password(\"HUSH\")",
        "rows.append(read(\"postgresql://me:HUSH@example.org/x\"))",
        "rows.append(read(\"host=a password=HUSH\"))",
        "run([\"tool\", \"--token\", \"HUSH\"])",
        "keep(load(\"hf_HUSH012345678901\"))",
        "keep(x)  # it's password=HUSH",
        "keep(malloc(8)); // token: HUSH",
        "keep(x, token=\"cut short HUSH",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(LINES); i++) {
        g_autofree char *result = secrets_mask_code(LINES[i]), *again = secrets_mask_code(result);
        cr_expect(!strstr(result, "HUSH") && strstr(result, "***"), "%s", result);
        cr_expect_str_eq(again, result);
    }
}

Test(secrets, code_about_tokens_stays) {
    static const char *const LINES[] = {
        "next_token = sample(logits[\"last\"])  # keeps it",
        "cache[\"token\"] = embed(batch[\"token\"], \"mean\")",
        "model = load(\"gpt2\", token=os.environ[\"HF_TOKEN\"], device=\"cpu\")",
        "kept.append(tokenizer(text, pad_token=\"<pad>\"))",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(LINES); i++) {
        g_autofree char *result = secrets_mask_code(LINES[i]);
        cr_expect_str_eq(result, LINES[i]);
    }
}

Test(secrets, of_a_sure_form_are_in_no_printable_text) {
    g_autofree char *text = text_printable("/a/hf_HUSHHUSHHUSHHUSHHUSHHUSH12/b https://me:HUSH@example.org");
    cr_expect_str_eq(text, "/a/***/b https://***@example.org");
    const char *const path = "/home/sk-learn-Experiments-2024/hf_Llama3_finetune_long_context.py:7";
    g_autofree char *same = text_printable(path);
    cr_expect_str_eq(same, path);
}

Test(secrets, settings_stay) {
    static const char *const COMMANDS[] = {
        "--max-tokens|4096|--max_new_tokens=128|--tokenizer|gpt2|--tokens-per-batch|8",
        "--pad_token_id|0|--max-token-length|512|--eos-token=</s>|--token-budget|9",
        "{\"max_tokens\": 4096, \"author\": \"me\", \"cache_key\": \"v1\"}",
        "--use-auth-token|--lr|0.1",
        "python|-u|tokens.py|--sort-key|length|--passes|2|--hf_home_directory|x",
        "python|train_auth.py|data",
        "https://example.org/a?version=3&part=2",
        "sh|-c|train --max-tokens 4096 --seed=1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++) {
        g_autofree char *result = masked(COMMANDS[i]);
        cr_expect_str_eq(result, COMMANDS[i]);
    }
}

Test(secrets, what_stands_beside_one_stays) {
    g_autofree char *json = masked("{\"api_key\": \"HUSH\", \"max_tokens\": 4096}");
    cr_expect_str_eq(json, "{\"api_key\": \"***\", \"max_tokens\": 4096}");
    g_autofree char *url = masked("https://example.org/a?sig=HUSH&part=2");
    cr_expect_str_eq(url, "https://example.org/a?sig=***&part=2");
    g_autofree char *compact = masked("{\"token\":12345,\"max_tokens\":4096}");
    cr_expect_str_eq(compact, "{\"token\":***,\"max_tokens\":4096}");
}
