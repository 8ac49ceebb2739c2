//! The library in one screen: load a model, stream a continuation, run a batch, score a text and read logits.

use std::io::Write;

use tilegpt::{Device, Dtype, Model, Options};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).unwrap_or_else(|| "openai-community/gpt2".to_owned());
    let device = Device::cuda(0).or_else(|_| Device::cpu())?;
    let model = Model::load(name, &device, Dtype::F16)?;

    let prompt = "The ferry left at dawn,";
    print!("{prompt}");
    for text in model.generate(prompt, &Options::default().max_tokens(48).seed(1).stop("\n"))? {
        print!("{}", text?);
        std::io::stdout().flush()?;
    }
    println!("\n");

    let prompts = ["One, two, three,", "Monday, Tuesday,"];
    let greedy = Options::default().temperature(0.0).max_tokens(4);
    for (prompt, completion) in prompts.iter().zip(model.generate_batch(prompts, &greedy)?) {
        println!("{prompt}{}", completion?.text);
    }

    for text in ["The cat sat on the mat.", "Mat the on sat cat the."] {
        println!("{text} has a perplexity of {:.0}", model.score(text)?.perplexity());
    }
    println!("The next token has {} logits", model.logits(prompt)?.len());
    Ok(())
}
