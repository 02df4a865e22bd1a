"""Linear, quadratic and cone programs, solved by HiGHS, PIQP or Clarabel and checked here."""

from talweg.programs.check import Residuals
from talweg.programs.front import solve_cone, solve_lp, solve_qp
from talweg.programs.mps import read_mps
from talweg.programs.program import Program
from talweg.programs.result import Attempt, Duals, Solution

__all__ = ["Attempt", "Duals", "Program", "Residuals", "Solution", "read_mps", "solve_cone", "solve_lp", "solve_qp"]
