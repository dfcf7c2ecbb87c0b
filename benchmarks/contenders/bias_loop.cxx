// The toys of a bias study in RooFit, compiled so that Python has no part in the time.
#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "RooAbsPdf.h"
#include "RooDataHist.h"
#include "RooMinimizer.h"
#include "RooRealVar.h"
#include "RooWorkspace.h"
#include "TRandom3.h"

// Each function has one likelihood and one minimiser, which serve for all toys.
struct BiasLoop {
  RooWorkspace &workspace;
  RooRealVar &mu;
  RooDataHist toy;
  std::unique_ptr<RooArgSet> truth;
  std::vector<double> penalties;
  std::vector<std::unique_ptr<RooAbsReal>> nlls;
  std::vector<std::unique_ptr<RooMinimizer>> minimizers;

  BiasLoop(RooWorkspace &w, std::vector<std::string> models, std::vector<double> halfPenalties, std::string backend)
      : workspace(w), mu(*w.var("mu")), toy("toy", "", *w.var("x")), truth(w.allVars().snapshot()), penalties(halfPenalties) {
    for (int bin = 0; bin < toy.numEntries(); ++bin) toy.set(bin, 1, 1);
    for (auto &name : models) {
      nlls.emplace_back(w.pdf(name)->createNLL(toy, RooFit::EvalBackend(backend), RooFit::Extended()));
      minimizers.emplace_back(new RooMinimizer(*nlls.back()));
      minimizers.back()->setPrintLevel(-1);
      minimizers.back()->setStrategy(0);
    }
  }

  // For each toy: the fitted strength, its error, and -2 delta ln L at the truth.
  std::vector<double> run(std::string model, int toys, int seed) {
    RooArgSet variables = workspace.allVars();
    variables.assign(*truth);
    std::unique_ptr<RooDataHist> expected(workspace.pdf(model)->generateBinned(*workspace.var("x"), RooFit::ExpectedData()));
    TRandom3 random(seed);
    std::vector<double> found;
    for (int number = 0; number < toys; ++number) {
      for (int bin = 0; bin < toy.numEntries(); ++bin) {
        double count = random.Poisson(expected->weight(bin));
        toy.set(bin, count, std::sqrt(count));
      }
      double held = std::numeric_limits<double>::infinity(), lowest = held, value = 0, error = 0;
      for (size_t i = 0; i < nlls.size(); ++i) {
        variables.assign(*truth);
        nlls[i]->setData(toy, false);
        mu.setConstant(true);
        minimizers[i]->migrad();
        held = std::min(held, nlls[i]->getVal() + penalties[i]);
        mu.setConstant(false);
        minimizers[i]->migrad();
        double depth = nlls[i]->getVal() + penalties[i];
        if (depth < lowest) {
          minimizers[i]->hesse();
          lowest = depth, value = mu.getVal(), error = mu.getError();
        }
      }
      found.insert(found.end(), {value, error, 2 * (held - lowest)});
    }
    return found;
  }
};
