"""What the judge catches and what it wrongly flags, beside the rules that its peers use."""
